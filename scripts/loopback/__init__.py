"""Real services on the loopback address, for tests, demos and measurements."""
