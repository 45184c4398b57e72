"""What all our files share: each is whole or as it was, and says why it cannot be read."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

FilePath = str | os.PathLike[str]


def opened(path: FilePath) -> BinaryIO:
    if Path(path).exists() and not Path(path).is_file():  # opening a pipe could wait forever
        raise ValueError(f"{path} is a folder or a device, not a file")
    return Path(path).open("rb")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` if the block ends without an error."""
    target = Path(path).resolve()  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device, not a file")
    draft = target.with_name(f".gbjit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():  # first, so that a private file's content is never on show
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        # The user knows nothing of the draft, so name the file that they asked for.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):  # it is gone, or could never be made
            draft.unlink()


def check_file_version(path: FilePath, version: Any, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is corrupt: its version is not a whole number above 0")
    if version > newest:
        raise ValueError(
            f"{path} has format {version}, and this gbjit reads up to {newest}; upgrade gbjit"
        )


@contextmanager
def blaming(verdict: str) -> Iterator[None]:
    """Whatever odd content makes a check raise becomes a ValueError that starts with `verdict`."""
    try:
        yield
    except (
        ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
    ) as error:  # fmt: skip
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{verdict}: {str(cause).removeprefix('X is corrupt: ')}") from None
