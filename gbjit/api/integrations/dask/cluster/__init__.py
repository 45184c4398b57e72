"""Calls that run on several Dask workers at once, and the messages among them."""
