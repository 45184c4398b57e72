"""The stores of a BinMatrix, and choosing one for each feature."""
