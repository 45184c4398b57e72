"""What runs on each worker, for its share of a dataset."""
