"""Plain-Python classes that check input, hold state, own buffers and call the kernels."""
