"""What gbjit is checked against: LightGBM itself, and plain NumPy."""
