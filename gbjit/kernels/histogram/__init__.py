"""LightGBM's ConstructHistograms. Start with accumulate.py."""
