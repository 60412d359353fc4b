"""Workbooks. A sheet becomes CSV in memory, so that its header and types are found by the same rules."""
