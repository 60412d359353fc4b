"""How what earlier releases stored in an owner's folder is brought up to date. Each has a module and a test."""
