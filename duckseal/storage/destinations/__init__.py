"""Where `duckseal push` can copy files to: a folder, a bucket, or a folder on an ssh host."""
