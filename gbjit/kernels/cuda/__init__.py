"""The kernels for NVIDIA GPUs. Nothing imports them until a device is asked for."""
