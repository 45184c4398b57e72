"""One of Dask's connections between two workers, for a thread that waits on it."""

import asyncio
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

PIECE_BYTES = 2**26  # msgpack cannot hold 2 GiB in one


class Abandoned(Exception):
    """The other worker left the call without sending what this one waits for."""


class Lost(Exception):
    """The connection to the other worker is gone."""


class Channel:
    """Each message has the number of its call, so a call that fails leaves nothing for the next."""

    def __init__(self, loop: asyncio.AbstractEventLoop, address: str) -> None:
        self._loop, self.address = loop, address
        self._outbox = asyncio.Queue[list[Any] | None]()
        self._inbox = SimpleQueue[Any]()
        self._is_lost = False

    async def serve(self, comm: Any, is_caller: bool) -> None:
        """Carry messages both ways until either end closes. The caller does not wait for that."""
        self._carrying = asyncio.create_task(self._carry(comm))
        if not is_caller:
            await self._carrying

    async def _carry(self, comm: Any) -> None:
        writing = asyncio.create_task(self._write(comm))
        try:
            while True:
                self._inbox.put(await comm.read())
        except OSError:
            pass
        finally:
            writing.cancel()
            comm.abort()
            self.close()

    def send(self, call: int, parts: Sequence[Any]) -> None:
        """The parts may change once this returns. None at all say that we have left the call."""
        content = b"".join(parts)
        starts = range(0, len(content) + bool(parts), PIECE_BYTES)
        pieces = (content[i : i + PIECE_BYTES] for i in starts)
        self._post([call, *pieces])

    def receive(self, call: int) -> bytes:
        while not self._is_lost and (message := self._inbox.get()) is not None:
            if message[0] == call:
                if len(message) == 1:
                    raise Abandoned(self.address)
                return b"".join(message[1:])
        self._is_lost = True
        raise Lost(self.address)

    def close(self) -> None:
        """From any thread. Whoever waits here, or at the other end, gets `Lost`."""
        self._inbox.put(None)
        self._post(None)

    def _post(self, message: list[Any] | None) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, message)

    async def _write(self, comm: Any) -> None:
        try:
            while (message := await self._outbox.get()) is not None:
                await comm.write(message)
        except OSError:
            pass
        finally:
            comm.abort()
