"""Replicas of one deployment, and the balancer in front of them."""
