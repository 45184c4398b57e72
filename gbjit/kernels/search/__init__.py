"""LightGBM's FindBestThreshold: the best split in a histogram."""
