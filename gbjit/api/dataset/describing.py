"""A dataset as text."""

import os

import numpy as np

from gbjit.api.bins.mapper import BinMappers
from gbjit.api.common.files import replacing
from gbjit.api.dataset.state import DatasetState

CHUNK_CELLS = 1 << 20
SEPARATORS = ',;"\\'  # what some reader of CSV takes for layout, and our own escape


def feature_infos(mappers: BinMappers) -> tuple[str, ...]:
    """Follow LightGBM's model text. Without a sample, the range is that of the finite bounds."""
    offsets = mappers.bin_offsets.tolist()
    infos = ["none"] * len(mappers)
    for j in np.flatnonzero(mappers.n_bins).tolist():
        values = mappers.values[offsets[j] : offsets[j + 1]]
        if mappers.is_categorical[j]:
            infos[j] = ":".join(map(str, values.astype(np.int64).tolist()))
        else:
            ends = [mappers.min_value.item(j), mappers.max_value.item(j)]
            if np.isnan(ends[0]):
                ends = values[np.isfinite(values)].tolist() or [0]
            infos[j] = f"[{ends[0]:.17g}:{ends[-1]:.17g}]"
    return tuple(infos)


def dump_text(path: str | os.PathLike[str], state: DatasetState) -> None:
    """Write CSV: a line of headings, then each row's bins, with NA for an unusable feature."""
    table = state.table
    n_bins = table.mappers.features["n_bins"]
    usable = np.flatnonzero(n_bins)
    words = np.array([*map(str, range(n_bins.max(initial=0))), "NA"], object)
    step = max(1, CHUNK_CELLS // max(1, len(n_bins)))
    with replacing(path) as file:
        file.write(f"{_headings(state.info.feature_names, len(n_bins))}\n".encode())
        for start in range(0, table.n_rows, step):
            rows = slice(start, min(start + step, table.n_rows))
            cells = np.full((rows.stop - start, len(n_bins)), -1)
            matrix, places = table.matrix_of(usable.tolist(), rows)
            cells[:, usable] = matrix[places].T
            file.write("".join(",".join(row) + "\n" for row in words[cells].tolist()).encode())


def _headings(names: tuple[str, ...] | None, n_features: int) -> str:
    """Each starts with a letter, so no spreadsheet takes it for a formula, a number or a date."""
    if names is None:
        return ",".join(f"x[{j}]" for j in range(n_features))
    return ",".join(f"x[{j}]:{''.join(map(_escaped, name))}" for j, name in enumerate(names))


def _escaped(character: str) -> str:
    if character.isprintable() and character not in SEPARATORS:
        return character
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
