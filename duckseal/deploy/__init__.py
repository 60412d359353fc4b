"""Deployments: host facts and settings give a plan, and a plan gives a manifest and a command line."""
