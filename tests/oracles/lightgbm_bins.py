"""LightGBM's mappers and bins, read from the files that it saves."""

import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np


class Reader:
    """Walks a binary dataset, in which nearly every field is padded to 8 bytes."""

    def __init__(self, content):
        self.content, self.at = content, 0

    def array(self, dtype, n, padded=True):
        array = np.frombuffer(self.content, dtype, n, self.at)
        self.at += -(-array.nbytes // 8) * 8 if padded else array.nbytes
        return array

    def scalar(self, dtype):
        return self.array(dtype, 1)[0].item()

    def section(self):
        (size,) = struct.unpack_from("<Q", self.content, self.at)
        self.at += 8 + size
        return Reader(self.content[self.at - size : self.at])


def read_features(dataset):
    """For each column of an unbundled `lightgbm.Dataset`: its mapper and bins, None if trivial."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dataset.bin")
        dataset.construct().save_binary(path)
        file = Reader(path.read_bytes())
    file.at = 40
    header = file.section()
    n_rows, n_used, n_columns = (header.scalar("i4") for _ in range(3))
    header.at = 80
    header.array("i4", n_columns)
    assert header.scalar("i4") == n_used, "features are bundled"
    columns = header.array("i4", n_used)
    file.section()  # labels
    features = [None] * n_columns
    for column in columns:
        features[column] = read_group(file.section(), n_rows)
    return features


def read_group(group, n_rows):
    assert not any(group.scalar("?") for _ in range(3)), "the store is not dense"
    assert group.scalar("i4") == 1
    f = SimpleNamespace(n_bins=group.scalar("i4"))
    f.missing_type = ("none", "zero", "nan")[group.scalar("i4")]
    group.scalar("?")
    f.sample = {"sparse_rate": group.scalar("f8")}
    f.is_categorical = bool(group.scalar("i4"))
    f.sample |= {"min_value": group.scalar("f8"), "max_value": group.scalar("f8")}
    f.default_bin, f.most_freq_bin = group.scalar("u4"), group.scalar("u4")
    f.values = group.array("i4" if f.is_categorical else "f8", f.n_bins, padded=False).copy()
    if f.missing_type == "nan" and not f.is_categorical:
        f.values[-1] = np.nan  # LightGBM stores a meaningless 2.0

    # A stored 0 is the most frequent bin; other bins are shifted up, unless that bin is bin 0.
    shift = int(f.most_freq_bin != 0)
    if f.n_bins + shift <= 16:
        pairs = group.array("u1", (n_rows + 1) // 2)
        stored = np.column_stack([pairs & 15, pairs >> 4]).ravel()[:n_rows]
    else:
        stored = group.array(np.min_scalar_type(f.n_bins + shift - 1), n_rows)
    f.bins = np.where(stored == 0, f.most_freq_bin, stored.astype(int) - shift)
    return f


def assert_same_bins(ours, theirs):
    """Every field of every mapper, and every row's bin."""
    for j, (mapper, f) in enumerate(zip(ours.bin_mappers, read_features(theirs), strict=True)):
        if f is None:
            assert mapper.n_bins == 0, j
            continue
        for name in "n_bins", "is_categorical", "missing_type", "default_bin", "most_freq_bin":
            assert getattr(mapper, name) == getattr(f, name), (j, name)
        values = mapper.categories if f.is_categorical else mapper.upper_bounds
        np.testing.assert_array_equal(values, f.values, f"feature {j}")
        sample = {name: x for name, x in mapper._sample.items() if name != "least_merged"}
        assert sample == f.sample, j
        np.testing.assert_array_equal(ours.feature_bins(j), f.bins, f"feature {j}")
