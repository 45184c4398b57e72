"""Objects whose options are given once."""

from typing import Any


class FixedOptions:
    """With `__slots__` in a subclass, this says why an option cannot be assigned."""

    __slots__ = ("__weakref__",)

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            object.__setattr__(self, name, value)
        except AttributeError:
            kind = type(self).__name__
            raise AttributeError(
                f"{name!r} cannot be set: a {kind} takes its options when it is made, "
                "so make a new one"
            ) from None
