"""The owner's SQL: what it reads, what it may not say, and the form in which a server gets it."""
