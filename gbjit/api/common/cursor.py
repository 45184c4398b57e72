"""Reading a binary file whose sizes cannot be trusted."""

import struct
from typing import Any


class Cursor:
    """Reads forwards, and never past the end."""

    def __init__(self, content: memoryview, name: str) -> None:
        self._content, self._name, self._at = content, name, 0

    @property
    def n_left(self) -> int:
        return len(self._content) - self._at

    def take(self, size: int, padding: int = 0) -> memoryview:
        start = self._at
        self._at += size + padding
        if size < 0 or self._at > len(self._content):
            raise ValueError(f"{self._name} is cut short, or a size in it is wrong")
        return self._content[start : start + size]

    def skip(self, expected: bytes) -> bool:
        """Take these bytes if they come next."""
        is_next = self._content[self._at : self._at + len(expected)] == expected
        self._at += is_next * len(expected)
        return is_next

    def unpack(self, fields: struct.Struct) -> tuple[Any, ...]:
        return fields.unpack(self.take(fields.size))

    def finish(self) -> None:
        if self.n_left:
            raise ValueError(f"{self._name} has {self.n_left:,} bytes too many")
