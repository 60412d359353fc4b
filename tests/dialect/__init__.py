"""A server's answers against a real PostgreSQL's. `run.py` says how to compare them by hand."""
