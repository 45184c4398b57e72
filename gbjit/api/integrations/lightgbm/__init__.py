"""LightGBM's Python interface, translated onto gbjit's classes. It holds no algorithm."""
