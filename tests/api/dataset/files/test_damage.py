"""Damaged content gives a clear error in little memory, or else a dataset that works."""

import json
import tracemalloc
import zlib
from collections import Counter

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gbjit as gb
from gbjit.api.dataset import files
from gbjit.api.dataset.files import container
from gbjit.api.dataset.files.lightgbm import layout
from tests.api.boosting.test_damaged_files import mutations
from tests.api.dataset.files.samples import with_raw
from tests.api.dataset.files.test_lightgbm_reading import BUNDLING
from tests.oracles import lightgbm_references

ODD_SIZES = 2**60, -1, 2**31 - 1, 2**31, 2**26, 0, 1
MOST_BYTES = 4 << 20
ROW = np.arange(101)
# Dense, 4-bit, categorical, unusable, three features to bundle, and three sparse ones that overlap.
X = np.column_stack(
    [np.where(ROW % 7, ROW % 20, np.nan), ROW % 3 - 1, ROW % 4, 0 * ROW]
    + list(np.eye(3)[:, ROW % 3])
    + [(ROW % n == 0) * (ROW % 3 - 1.5) for n in (6, 10, 15)]
)
FIELDS = {"label": ROW % 2, "weight": ROW + 1, "group": [1, 100], "categorical_feature": [2]}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    frame = pd.DataFrame(X, columns=list("abcdefghij")).astype({"c": "category"})
    ours = gb.Dataset(frame, **FIELDS, forced_bins={0: [2.5]}, position=ROW % 2)
    with_raw(ours, sp.csr_array(np.eye(*X.shape))).save(folder / "ours")
    theirs = lgb.Dataset(X, **FIELDS, params=BUNDLING).save_binary(folder / "lightgbm")
    found = {path.name: path.read_bytes() for path in folder.iterdir()}
    for is_multi_value in False, True:
        assert layout.GROUP.pack(is_multi_value, False, False, 3) in found["lightgbm"]
    return found | {"reference": lightgbm_references.serialize(theirs)}


@pytest.fixture
def attempt(path, contents):
    """A function that tells whether content loads. If so, the dataset must bear every use."""

    def load(kind, content):
        if kind == "reference":
            return gb.Dataset._of(files.read_reference(content, 1), 1)
        path.unlink(missing_ok=True)  # the last one may still be mapped
        path.write_bytes(content)
        return gb.Dataset(path)

    def measured(kind, content):
        tracemalloc.start()
        try:
            return load(kind, content), tracemalloc.get_traced_memory()[1]
        except ValueError as error:
            name = "the serialized reference" if kind == "reference" else str(path)
            assert str(error).removeprefix("in ").startswith(name)
            return None, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def attempt(kind, content):
        ds, peak = measured(kind, content)
        # Importing and compiling take memory too, but only the first time.
        assert peak < MOST_BYTES or measured(kind, content)[1] < MOST_BYTES
        if ds is None:
            return "refused"
        use(gb.Dataset(np.nan_to_num(X).round() % 4, reference=ds) if kind == "reference" else ds)
        return "works"

    for kind, content in contents.items():  # tracing would make the first compilation slow
        use(load(kind, content))
    return attempt


def use(ds):
    rows = np.arange(0, ds.n_rows, 2)
    counts = ds.construct_histograms(np.ones(ds.n_rows), rows=rows)[:, 0]
    for j, mapper in enumerate(ds.bin_mappers):
        if mapper.n_bins:
            expected = np.bincount(ds.feature_bins(j)[rows], minlength=mapper.n_bins)
            assert counts[ds.bin_offsets[j] : ds.bin_offsets[j + 1]].tolist() == expected.tolist()
            left, _ = ds.split(j, [0] if mapper.is_categorical else 0, rows=rows)
            assert len(left) in (0, expected[0])
    if sp.issparse(ds._raw):
        assert ds._raw.toarray().shape == (ds.n_rows, ds.n_features)


def sealed(content):
    """With the checksum made right, so that the checks behind it are reached."""
    body = bytes(content[: -container.CHECKSUM.size])
    return body + container.CHECKSUM.pack(zlib.crc32(body))


def changed_bytes(content, n):
    rng = np.random.default_rng(0)
    for at in rng.integers(len(content), size=n):
        changed = bytearray(content)
        changed[at] ^= rng.choice([1 << rng.integers(8), rng.integers(1, 256)])
        yield changed


def changed_sizes(content, step):
    """Every field gets some of the odd sizes, or all of them if `step` is 1."""
    cases = [(at, size) for at in range(0, len(content) - 8, 4) for size in ODD_SIZES]
    for at, size in cases[::step]:
        yield content[:at] + size.to_bytes(8, "little", signed=True) + content[at + 8 :]


@pytest.mark.parametrize("kind", ["ours", "lightgbm", "reference"])
@pytest.mark.slow
def test_every_prefix_and_a_longer_file_are_refused(contents, attempt, kind):
    content = contents[kind]
    assert attempt(kind, content) == "works"
    assert {attempt(kind, content[:n]) for n in range(len(content))} == {"refused"}
    assert attempt(kind, content + bytes(8)) == "refused"


def test_the_checksum_finds_every_change(contents, attempt):
    assert {attempt("ours", c) for c in changed_bytes(contents["ours"], 500)} == {"refused"}


@pytest.mark.parametrize("kind", ["ours", "lightgbm", "reference"])
@pytest.mark.parametrize(("change", "amount"), [(changed_bytes, 400), (changed_sizes, 13)])
@pytest.mark.slow
def test_changes_that_no_checksum_finds(contents, attempt, kind, change, amount):
    changed = change(contents[kind], amount)
    outcomes = Counter(attempt(kind, sealed(c) if kind == "ours" else c) for c in changed)
    assert min(outcomes["refused"], outcomes["works"]) > 20


def with_header(content, header):
    _, version, size = container.PREAMBLE.unpack_from(content)
    end, text = container.PREAMBLE.size + size, json.dumps(header).encode()
    start = container.PREAMBLE.pack(container.TOKEN, version, len(text)) + text
    return sealed(start + bytes(-len(start) % 64) + content[end + -end % 64 :])


def header_of(content):
    size = container.PREAMBLE.unpack_from(content)[2]
    return json.loads(content[container.PREAMBLE.size :][:size])


def test_odd_values_in_our_header(contents, attempt):
    content = contents["ours"]
    headers = list(mutations(header_of(content)))[::7]
    outcomes = Counter(attempt("ours", with_header(content, header)) for header in headers)
    assert outcomes["refused"] > outcomes["works"] > 10


@pytest.mark.parametrize("name", ["_shape", "_fields", "n_rows", "group_size"])
def test_only_real_fields_are_set(contents, attempt, name):
    header = header_of(contents["ours"])
    assert attempt("ours", with_header(contents["ours"], header)) == "works"
    header["record"]["fields"][name] = [10**6, 10]
    assert attempt("ours", with_header(contents["ours"], header)) == "refused"


@pytest.mark.parametrize("n_rows", [100, 102, 2**26, 2**31 - 1])
def test_another_number_of_rows_is_refused(contents, attempt, n_rows):
    old, new = (n.to_bytes(8, "little") for n in (len(X), n_rows))
    for n_places in 1, 2:  # in the header alone, and before the labels too
        assert attempt("lightgbm", contents["lightgbm"].replace(old, new, n_places)) == "refused"
    header = header_of(contents["ours"])
    header["record"]["n_rows"] = n_rows
    assert attempt("ours", with_header(contents["ours"], header)) == "refused"


def test_a_falling_indptr_never_reaches_scipy(path):
    raw = sp.csr_array((2, 1))
    raw.indptr = np.array([0, 2**30, 0], np.int32)
    with_raw(gb.Dataset(np.ones((2, 1))), raw).save(path)
    with pytest.raises(ValueError, match="not a canonical sparse matrix"):
        gb.Dataset(path)
