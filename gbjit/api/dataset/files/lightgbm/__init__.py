"""LightGBM's binary dataset, and its serialized reference: the same without rows."""
