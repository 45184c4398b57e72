"""Scripts catch LightGBMError, which here is ValueError, where gbjit raises other kinds too."""

from collections.abc import Iterator
from contextlib import contextmanager


class FileError(OSError, ValueError):
    pass


class MissingFileError(FileNotFoundError, ValueError):
    pass


class WrongTypeError(TypeError, ValueError):
    pass


@contextmanager
def as_lightgbm_errors() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(*error.args, *[error.filename] * bool(error.filename)) from None
    except TypeError as error:
        raise WrongTypeError(*error.args) from error
