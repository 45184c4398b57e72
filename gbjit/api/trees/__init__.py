"""Trees: partitions, split search, growth and prediction."""
