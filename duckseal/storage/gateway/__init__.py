"""The gateway: a process on the host's side that serves byte ranges from buckets to the extension."""
