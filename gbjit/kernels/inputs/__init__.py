"""Scanning and checking input."""
