"""A dataset: its catalog and history, commits, and upkeep."""
