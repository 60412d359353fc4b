"""Decides what becomes of each part, column and key. It writes nothing."""
