"""What the owner has taken away: how that is decided, kept, and exchanged with servers."""
