"""Repeats the figures in docs/performance.md that are not sweeps."""
