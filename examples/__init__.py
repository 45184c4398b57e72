"""A regular package, or one that a peer installs under this name would hide it."""
