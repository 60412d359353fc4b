"""What a client trusts, and the check that a server is that."""
