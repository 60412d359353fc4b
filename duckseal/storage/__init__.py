"""Where files are kept: in folders, or in buckets."""
