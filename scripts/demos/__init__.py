"""The demos behind `make demo-server` and `make demo-fleet`."""
