"""A `Channel` for plain TCP, whose socket the calling thread works itself.

Dask makes the connection. Its event loop and its copies would then take several times as long as
the network. A message is its call's number, its length and its bytes.
"""

import selectors
import socket
import struct
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from gbjit.api.integrations.dask.cluster.channel import Abandoned, Lost

HEADER = struct.Struct("<qq")
KEPT_BYTES = 2**26  # of the inbox, between calls


class SocketChannel:
    _socket: socket.socket | None = None

    def __init__(self, address: str) -> None:
        self.address = address
        self._outbox = deque[memoryview]()
        # It is reused, since fresh memory costs a page fault every 256 bins.
        self._inbox, self._start, self._stop = memoryview(bytearray(2**16)), 0, 0

    async def serve(self, comm: Any, is_caller: bool) -> None:
        """Take the socket from Dask. The caller waits until Dask reads no more at the other end."""
        await (comm.stream.read_bytes(1) if is_caller else comm.stream.write(b"\0"))
        self._socket, self._selector = comm.stream.socket.dup(), selectors.DefaultSelector()
        comm.abort()
        self._socket.setblocking(False)
        self._selector.register(self._socket, selectors.EVENT_READ)
        for resource in self._socket, self._selector:
            weakref.finalize(self, resource.close)

    def send(self, call: int, parts: Sequence[Any]) -> None:
        """The parts may change once this returns. None at all say that we have left the call."""
        views = [memoryview(part).cast("B") for part in parts if len(part)]
        size = sum(map(len, views)) if parts else -1
        self._outbox += [memoryview(HEADER.pack(call, size)), *views]
        try:
            self._pump(lambda: not self._outbox or (call, -1) in self._headers())
        except Lost:
            self._outbox.clear()  # the next `receive` raises
        # One that has left reads the rest only in its next call.
        self._outbox = deque(memoryview(bytes(view)) for view in self._outbox)
        if not parts and len(self._inbox) > KEPT_BYTES:
            self._move_inbox(2**16)

    def receive(self, call: int) -> memoryview:
        """The result lasts until this channel is next used."""
        while True:
            self._pump(lambda: next(self._headers(), None) is not None)
            number, size = HEADER.unpack_from(self._inbox, self._start)
            first = self._start + HEADER.size
            if number == call and size < 0:  # it stays, so that `send` does not wait either
                raise Abandoned(self.address)
            self._start = first + max(size, 0)
            if number == call:
                return self._inbox[first : self._start]

    def close(self) -> None:
        """From any thread. Whoever waits here, or at the other end, gets `Lost`."""
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _headers(self) -> Iterator[tuple[int, ...]]:
        """Of the whole messages in the inbox."""
        at = self._start
        while at + HEADER.size <= self._stop:
            header = HEADER.unpack_from(self._inbox, at)
            if (at := at + HEADER.size + max(header[1], 0)) <= self._stop:
                yield header

    def _pump(self, is_done: Callable[[], bool]) -> None:
        """Both ways at once, or two workers that send each other much would both wait for ever."""
        if (own := self._socket) is None:
            raise Lost(self.address)
        try:
            self._write(own)
            while not is_done():
                events = selectors.EVENT_READ | selectors.EVENT_WRITE * bool(self._outbox)
                self._selector.modify(own, events)
                self._selector.select()
                self._write(own)
                self._read(own)
        except OSError:
            raise Lost(self.address) from None

    def _write(self, own: socket.socket) -> None:
        with suppress(BlockingIOError):
            while self._outbox:
                n_sent = own.send(self._outbox[0])
                if rest := self._outbox.popleft()[n_sent:]:
                    self._outbox.appendleft(rest)

    def _read(self, own: socket.socket) -> None:
        if self._start == self._stop:
            self._start = self._stop = 0
        elif self._stop == len(self._inbox):
            self._move_inbox(len(self._inbox))
        with suppress(BlockingIOError):
            if not (n_read := own.recv_into(self._inbox[self._stop :])):
                raise ConnectionResetError
            self._stop += n_read

    def _move_inbox(self, least_size: int) -> None:
        unread = self._inbox[self._start : self._stop]
        self._inbox = memoryview(bytearray(max(least_size, 2 * len(unread))))
        self._inbox[: len(unread)], self._start, self._stop = unread, 0, len(unread)
