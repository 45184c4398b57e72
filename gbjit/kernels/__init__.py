"""Compiled loops: arrays in, arrays out.

These trust their arguments, so they are private; the classes in `gbjit` check and call them.
"""

__all__: list[str] = []
