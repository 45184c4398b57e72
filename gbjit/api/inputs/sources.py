"""Data that comes in batches, each with its fields: a list, an iterator, a function, a DataIter."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.common.errors import RowError
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.progress import progress_bar
from gbjit.api.common.spool import Spool
from gbjit.api.inputs import groups
from gbjit.api.inputs.arrays import as_numbers
from gbjit.api.inputs.batches import (
    Batch,
    Stored,
    check_binnable_width,
    info_of,
    origin_of,
    read_table,
)
from gbjit.api.inputs.checksum import checksum
from gbjit.api.inputs.devices import is_on_device
from gbjit.api.inputs.matching import check_same_order
from gbjit.api.inputs.meta_info import BOUNDARY, FEATURE, GROUP, ORIGIN, ROW, WHOLE, MetaInfo
from gbjit.api.inputs.origin import Origin
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.schema import Levels, Schema

_SAME = "it is read more than once, and must give the same rows in the same order each time"


class Part(NamedTuple):
    batch: Batch
    info: MetaInfo
    runs: groups.Runs | None  # if its groups came as `qid`, they may go on in the next part
    extras: dict[str, Any]  # what came with it, but is no field of MetaInfo


class _Seen(NamedTuple):
    info: MetaInfo
    runs: groups.Runs | None
    checksum: int


def is_source(X: Any) -> bool:
    """Say whether `X` gives batches, rather than being one table."""
    if isinstance(X, list | tuple):  # else it holds the rows of a table
        first = X[0] if X else None
        table = first[0] if isinstance(first, tuple) and first else first
        described = getattr(table, "__cuda_array_interface__", {})
        has_rows = len(getattr(table, "shape", described.get("shape", ()))) == 2
        return has_rows or isinstance(table, Stored) or isinstance(first, Mapping)
    is_table = hasattr(X, "shape") or hasattr(X, "__array__") or is_on_device(X)
    if is_table or isinstance(X, Stored | str | bytes | Mapping | Set):
        return False
    return _is_data_iter(X) or callable(X) or isinstance(X, Iterable)


class Source:
    """Reads a table or a source of batches as parts, with one set of columns and categories.

    Frames are matched to `known` if that is given. Otherwise they are matched to the first, and
    a new category gets the next code. Sparse values are `rounded` to float32. What is
    made of the parts goes to `memory`.
    """

    markers: frozenset[float | None] = frozenset()  # the `missing` of each kind of batch so far
    _origin: Origin | None = None  # of the batches so far
    _is_read_again = False
    is_file = False

    def __init__(
        self,
        X: Any,
        n_threads: int,
        known: Schema | None = None,
        extras: tuple[str, ...] = (),
        rounded: bool = True,
        memory: Allocator = MEMORY,
    ) -> None:
        self._X = X
        self.n_threads = n_threads
        self._extras = extras
        self._extends = known is None
        self._schema = known
        self._rounded = rounded
        self._seen: list[_Seen] | None = None  # the batches of the last whole pass
        self._field_columns: dict[str, list[str]] = {}  # of fields that came as frames
        self.is_table = not is_source(X)
        self.memory = memory

    def __iter__(self) -> Iterator[Part]:
        seen: list[_Seen] = []
        items = [{"data": self._X}] if self.is_table else _counted(_items(self._X))
        for number, item in enumerate(items):
            with self.blaming(number):
                part = self._read(item, seen[0].info if seen else None)
                mark = checksum(part.batch, self.n_threads) if self._is_read_again else 0
                summary = _Seen(part.info, part.runs, mark)
                if self._seen is not None:
                    _check_repeats(summary, self._seen[number : number + 1])
            seen.append(summary)
            yield part
        if self._seen is not None and len(seen) != len(self._seen):
            raise ValueError(f"X gave {len(self._seen):,} batches, and then {len(seen):,}; {_SAME}")
        if not seen:
            raise ValueError("X gave no batches")
        self._seen = seen

    def repeatable(self, reads_once: bool = False) -> AbstractContextManager[Iterable[Part]]:
        """Give the parts for several passes. Those that are read once wait in a temporary file."""
        if self.is_table:
            [part] = self
            check_binnable_width(part.batch)
            # Once, rather than in each pass.
            return nullcontext([part._replace(batch=by_column(part.batch, self.memory))])
        is_used_up = isinstance(self._X, Iterator) or _is_reader(self._X)
        if reads_once or (is_used_up and not _is_data_iter(self._X)):
            return self._spooled()
        self._is_read_again = True
        return nullcontext(self)

    @contextmanager
    def blaming(self, number: int) -> Iterator[None]:
        """Row numbers in an error count from the start of its batch, so name that."""
        try:
            yield
        except (ValueError, TypeError) as error:
            kind = ValueError if isinstance(error, RowError) else type(error)
            if self.is_table or kind not in (ValueError, TypeError):
                raise
            raise kind(f"in batch {number:,}, {error}") from None

    def whole(self) -> tuple[MetaInfo, Mapping[int, Levels]]:
        """Return the fields of all rows and their categories, making a pass if none was made."""
        if self._seen is None:
            deque(self, 0)
        assert self._seen is not None and self._schema is not None
        info = MetaInfo._stack([part.info for part in self._seen])
        runs = [part.runs for part in self._seen if part.runs is not None]
        if len(runs) == len(self._seen) > 1:
            _join_queries(info, groups.Runs(*map(np.concatenate, zip(*runs, strict=True))))
        return info, self._schema.levels

    @property
    def origin(self) -> Origin:
        """Of all the batches, once `whole` has read them."""
        assert self._origin is not None
        return self._origin

    def close(self) -> None:
        """Free what a file's source holds."""

    @contextmanager
    def _spooled(self) -> Iterator[Iterable[Part]]:
        with closing(Spool[Part](self.memory.folder)) as spool:
            spool.extend(self)
            yield spool

    def _read(self, item: Any, first: MetaInfo | None) -> Part:
        given = _as_fields(item)
        X = given.pop("data")
        extras = {name: given.pop(name, None) for name in self._extras}
        batch = read_table(
            X, self._schema, None, self.n_threads, extend=self._extends, rounded=self._rounded
        )
        info = info_of(X, batch)
        info.set_info(feature_names=batch.schema.names, feature_types=batch.schema.types)
        info.set_info(**given)
        for name in () if self.is_table else given.keys() & {"label", "base_margin"}:
            # Most likely those of all the batches, and not several for each row.
            if (
                given[name] is not None
                and (size := len(as_numbers(name, given[name]))) != info.n_rows
            ):
                raise ValueError(f"{name} has {size:,} lines, but there are {info.n_rows:,} rows")
        for name in given.keys() & {"label", "base_margin"}:
            if hasattr(given[name], "columns"):
                own = list(map(str, getattr(given[name], "column_names", given[name].columns)))
                check_same_order(own, self._field_columns.setdefault(name, own), name)
        origin = origin_of(X, batch)
        self._origin = origin if self._origin is None else origin.following(self._origin)
        marker = batch.schema.missing
        self.markers |= {None if marker is None or np.isnan(marker) else marker}
        if first is not None:
            _follow(info, first, given)
        if self._schema is None:
            self._schema = batch.schema
        elif self._schema.names is None and batch.schema.names is not None:
            # So that later frames are matched to this one, though an array came first.
            self._schema = replace(self._schema, names=batch.schema.names)
        if self._extends:
            levels = {**self._schema.levels, **batch.schema.levels}
            self._schema = replace(self._schema, levels=levels)
        qid = given.get("qid")
        return Part(batch, info, None if qid is None else groups.runs_of(qid, info.n_rows), extras)


def _counted(items: Iterator[Any]) -> Iterator[Any]:
    with progress_bar("reading", "batch") as bar:
        for item in items:
            yield item
            bar.update()


def cache_prefix_of(X: Any) -> Any:
    return getattr(X, "cache_prefix", None) if _is_data_iter(X) else None


def _is_data_iter(X: Any) -> bool:
    return callable(getattr(X, "next", None)) and callable(getattr(X, "reset", None))


def _is_reader(X: Any) -> bool:
    return hasattr(X, "read_next_batch")  # Arrow's, which is used up by one pass


def _items(X: Any) -> Iterator[Any]:
    if _is_data_iter(X):
        handed: list[dict[str, Any]] = []
        X.reset()
        while X.next(lambda **fields: handed.append(fields)):
            yield from handed
            handed.clear()
    elif isinstance(X, Iterable):
        yield from X
    elif isinstance(batches := X(), list | tuple) or is_source(batches):
        yield from _items(batches)
    else:
        kind = type(batches).__name__
        raise TypeError(f"X is a function, so must return an iterable of batches, not {kind}")


def _as_fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        if "data" not in item:
            raise TypeError('a dict needs its table as "data", beside fields such as "label"')
        fields = dict(item)
        if "init_score" in fields and "base_margin" not in fields:  # LightGBM's name for it
            fields["base_margin"] = fields.pop("init_score")
        return fields
    if isinstance(item, tuple):
        if len(item) != 2:
            raise TypeError('a tuple must be (X, label); for more, give {"data": X, "weight": ...}')
        return {"data": item[0], "label": item[1]}
    return {"data": item}


def _follow(info: MetaInfo, first: MetaInfo, given: Mapping[str, Any]) -> None:
    """What the first batch said of the features holds for all; a later one may only repeat it."""
    if info.n_features == first.n_features:
        own = info._along(FEATURE)
        # Columns were matched by name already, and integers with one null come as floats.
        for name in "feature_names", "feature_types":
            if given.get(name) is None:
                own.pop(name, None)
        info._fields = (
            info._along(ROW, GROUP, BOUNDARY, WHOLE, ORIGIN) | first._along(FEATURE) | own
        )
    first._check_continued_by(info)


def _check_repeats(now: _Seen, earlier: list[_Seen]) -> None:
    info = now.info
    if not earlier or earlier[0].info._shape != info._shape:
        raise ValueError(f"X gave other rows than before; {_SAME}")
    for name, values in earlier[0].info._along(ROW, GROUP, BOUNDARY).items():
        if not np.array_equal(values, getattr(info, name)):
            raise ValueError(f"X gave another {name} than before; {_SAME}")
    if earlier[0].checksum != now.checksum:
        raise ValueError(f"X gave other values than before; {_SAME}")


def _join_queries(info: MetaInfo, runs: groups.Runs) -> None:
    """Make one group of a query that spans batches."""
    firsts = groups.group_ptr_of_runs(runs.ids)
    weights = info.group_weight
    if weights is not None:
        if not np.array_equal(weights[firsts[:-1]].repeat(np.diff(firsts)), weights):
            raise ValueError("a query that spans batches needs the same group_weight in each")
        weights = weights[firsts[:-1]]
    info.group_weight = None
    info.set_info(qid=runs.ids.repeat(runs.sizes), group_weight=weights)
