"""LightGBM's Dataset."""
