"""Nodes, the rows in each, and sending rows down a tree."""
