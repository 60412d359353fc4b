"""Starts a deployment, and watches it from outside."""
