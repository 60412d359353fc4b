"""Key files, the key ring and Vault."""
