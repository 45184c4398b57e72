"""What the user asks of a file, as keyword arguments or in XGBoost's URI."""

import codecs
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypedDict
from urllib.parse import unquote

from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.scalars import as_choice, as_flag, as_integer, nearest_name
from gbjit.api.inputs.origin import ROLES
from gbjit.api.inputs.schema import Schema

Columns = int | str | Sequence[int | str] | None


class FileOptions(TypedDict, total=False):
    format: str | None
    delimiter: str | None
    decimal: str
    encoding: str
    skip_rows: int
    header: bool | None
    na_values: str | Sequence[str]
    label_column: Columns
    weight_column: int | str | None
    group_column: int | str | None
    ignore_column: Columns
    indexing_mode: int
    n_features: int | None


NAMES = tuple(FileOptions.__annotations__)
_TEXT = "encoding", "skip_rows"
APPLICABLE = {
    "csv": (*_TEXT, "delimiter", "decimal", "header", "na_values", *ROLES),
    "libsvm": (*_TEXT, "label_column", "ignore_column", "indexing_mode", "n_features"),
    "parquet": ROLES,
}
_HABITS = {
    "enable_categorical": "; categories always work, so leave it out",
    "params": "; give each parameter as a keyword argument",
}
_IN_URI: dict[str, Callable[[str], Any]] = {
    "skip_rows": int,
    "indexing_mode": int,
    "n_features": int,
    "header": lambda text: {"true": 1, "false": 0, "1": 1, "0": 0}[text.lower()],
    "na_values": lambda text: text.split(","),
}


@dataclass(frozen=True)
class Request:
    path: str
    options: Mapping[str, Any]  # checked, and only those that were given
    as_lightgbm: bool = False  # its numbering of columns, its default label and its side files
    categorical: Any = None  # features that may hold text, as numbers, names or a mask
    feature_names: Any = None  # if given, they replace the header's in `categorical`
    known: Schema | None = None  # of a reference
    n_known: int | None = None  # its number of features
    inherited: Mapping[str, Any] = field(default_factory=dict)  # how its file was read
    to_predict: bool = False  # only the features are read, so other columns may hold anything
    is_side_file: bool = False  # its rows are counted, so a stray line cannot go unnoticed
    given_fields: frozenset[str] = frozenset()  # the caller has these already
    memory: Allocator = MEMORY

    @classmethod
    def of(
        cls,
        X: Any,
        given: Mapping[str, Any],
        caller: Callable[..., Any],
        memory: Allocator = MEMORY,
    ) -> Self:
        _check_names(given, caller)
        path, in_uri = _split_uri(split_cache(X)[0])
        for name in in_uri.keys() & given.keys():
            raise TypeError(f"{name} is both in the path and an argument; give it once")
        return cls(path, _checked({**in_uri, **given}), memory=memory)

    @property
    def categorical_argument(self) -> str:
        """Where the user lists the features that may hold text."""
        return "categorical_feature" if self.as_lightgbm else "feature_types"

    def given(self, **fields: Any) -> Self:
        """The caller has those that are not None, so the file's are not checked or read."""
        names = {name for name, value in fields.items() if value is not None}
        return replace(self, given_fields=frozenset(names | {"qid"} if "group" in names else names))

    def for_kind(self, kind: str) -> Self:
        """Refuse options that the format has no use for."""
        options = dict(self.options)
        if kind == "libsvm":
            if options.get("header") is False:  # it only states what holds anyway
                del options["header"]
            if options.get("label_column") not in (0, "0", None):
                raise ValueError(
                    "a LibSVM line starts with its label, so label_column is 0 or None"
                )
        for name in options.keys() - {"format", *APPLICABLE[kind]}:
            if options[name] is not None:
                raise ValueError(f"{name} does not apply to the format {kind}; leave it out")
        return replace(self, options=options)

    def check_plain(self, what: str) -> None:
        for name in self.options:
            raise ValueError(f"{self.path} is {what}, to which {name} does not apply; leave it out")


def is_path(X: Any) -> bool:
    return isinstance(X, str | os.PathLike)


def refuse_options(X: Any, given: Mapping[str, Any], caller: Callable[..., Any]) -> None:
    """For input that is not a file."""
    _check_names(given, caller)
    if isinstance(X, list | tuple) and X and all(map(is_path, X[:2])):
        raise TypeError("X is a list of text; give one path, or a DMatrix of each file as batches")
    for name in given:
        raise TypeError(f"{name} is an option for files, but X is not a path")


def _check_names(given: Mapping[str, Any], caller: Callable[..., Any]) -> None:
    for name in given.keys() - NAMES:
        known = [*inspect.signature(caller).parameters, *NAMES]
        near = _HABITS.get(name) or nearest_name(name, known)
        raise TypeError(f"{caller.__name__}() got an unexpected keyword argument {name!r}{near}")


def split_cache(X: Any) -> tuple[Any, Path | None]:
    """`X` without the `#prefix` of the names of XGBoost's cache files, and that prefix's folder."""
    if not isinstance(X, str) or os.path.exists(X):
        return X, None
    path, mark, query = X.rpartition("?")
    rest, has_prefix, prefix = query.rpartition("#")
    if not has_prefix or not os.path.isfile(path if mark else rest):
        return X, None
    if not prefix:
        raise ValueError(f"{X} names no cache after its #; in an option, write # as %23")
    if mark and ("#" in rest or rest.endswith(("=", ","))):
        raise ValueError(f"{X} has a # within its options; write that as %23")
    return path + mark + rest, cache_folder(prefix)


def cache_folder(prefix: str) -> Path:
    """For XGBoost's prefix of the names of cache files, which may be a folder itself."""
    return Path(prefix if os.path.isdir(prefix) else os.path.dirname(prefix))


def _split_uri(X: Any) -> tuple[str, dict[str, Any]]:
    """`path?key=value&key=value`. The name of a file that exists is never taken apart."""
    whole = os.fsdecode(X)
    if not isinstance(X, str) or os.path.exists(whole):
        return whole, {}
    path, mark, query = whole.rpartition("?")
    if not mark or not os.path.exists(path):
        return path or whole, {}
    options = {}
    for pair in filter(None, query.split("&")):
        name, has_value, text = map(unquote, pair.partition("="))
        if name not in NAMES:
            raise ValueError(f"{whole} has the unknown option {name!r}{nearest_name(name, NAMES)}")
        try:
            if not has_value or name in options:
                raise KeyError(name)
            options[name] = _IN_URI.get(name, str)(text)
        except (KeyError, ValueError):
            raise ValueError(f"{whole} needs one valid value for {name}, not {text!r}") from None
    return path, options


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for name, value in given.items():
        if name in ROLES:
            if not (isinstance(value, str) and not value):  # LightGBM's way to give none
                options[name] = tuple(value) if _is_list(value) else value
        elif value is not None:
            options[name] = CHECKS[name](name, value)
    if options.get("format") == "tsv":
        options = {"delimiter": "\t", **options, "format": "csv"}
    if options.get("delimiter") == options.get("decimal", ".") == ".":
        raise ValueError("the delimiter and the decimal mark are both '.'")
    return options


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _delimiter(name: str, value: Any) -> str:
    value = "\t" if value == r"\t" else value
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value in '"\r\n\0':
        raise ValueError(f"{name} must be one ASCII character, such as ';', not {value!r}")
    return value


def _encoding(name: str, value: Any) -> str:
    try:
        "".encode(value)
    except (LookupError, TypeError):
        raise ValueError(f"{name} must name a text encoding, not {value!r}") from None
    return codecs.lookup(value).name


def _spellings(name: str, value: Any) -> tuple[str, ...]:
    texts = tuple(value) if _is_list(value) else (value,)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{name} must be strings, as the file spells them, not {value!r}")
    return texts


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "format": lambda name, value: as_choice(name, value, ("csv", "tsv", "libsvm", "parquet")),
    "delimiter": _delimiter,
    "decimal": lambda name, value: as_choice(name, value, (".", ",")),
    "encoding": _encoding,
    "skip_rows": lambda name, value: as_integer(name, value, 0),
    "header": as_flag,
    "na_values": _spellings,
    "indexing_mode": lambda name, value: as_integer(name, value, -1, 1),
    "n_features": lambda name, value: as_integer(name, value, 0),
}
