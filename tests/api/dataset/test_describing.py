import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import gbjit as gb
from gbjit.api.dataset import describing
from tests.api.dataset.tables import OPTIONS, bins_of, random_table


def dumped(ds, folder):
    ds.dump_text_file(folder / "bins.csv")
    return (folder / "bins.csv").read_bytes().decode()


def test_feature_infos(small):
    assert small.feature_infos == ("[1:3]", "none", "-1:7:3")


def test_a_hand_made_mapper_is_described_by_its_finite_bounds():
    mappers = [gb.BinMapper([-np.inf, -1.5, 2]), gb.BinMapper([]), gb.BinMapper(categories=[4])]
    ds = gb.Dataset(np.ones((1, 3)), bin_mappers=mappers)
    assert ds.feature_infos == ("[-1.5:2]", "[0:0]", "-1:4")


@pytest.mark.parametrize("chunk_cells", [1, 6, 1000])
def test_the_dump_has_a_line_for_each_row(small, tmp_path, monkeypatch, chunk_cells):
    monkeypatch.setattr(describing, "CHUNK_CELLS", chunk_cells)
    lines = ["x[0]:x,x[1]:zero,x[2]:c", "1,NA,1", "2,NA,2", "3,NA,1", "1,NA,0", "4,NA,1", ""]
    assert dumped(small, tmp_path).split("\n") == lines


def test_the_dump_of_sparse_data_has_every_bin(tmp_path, monkeypatch):
    monkeypatch.setattr(describing, "CHUNK_CELLS", 800)
    X = random_table(np.random.default_rng(0))
    lines = dumped(gb.Dataset(csr_array(X), **OPTIONS), tmp_path).replace("NA", "0").split()
    assert_array_equal(np.loadtxt(lines[1:], delimiter=","), bins_of(gb.Dataset(X, **OPTIONS)))


@pytest.mark.parametrize(
    ("shape", "text"), [((0, 2), "x[0],x[1]\n"), ((2, 0), "\n\n\n"), ((1, 1), "x[0]\nNA\n")]
)
def test_the_dump_of_a_dataset_without_bins(shape, text, tmp_path):
    assert dumped(gb.Dataset(np.zeros(shape)), tmp_path) == text


def test_any_name_is_one_cell_of_text_that_can_be_read_back(tmp_path):
    names = ["=1+1", "-2", "@a", "a,=b", 'a";b', "a\r\nb\t", "größe", "", "\\u002c", ","]
    names += ["\ud800", "\u2028\u202e", "\U000e0001", "\0"]
    text = dumped(gb.Dataset(np.zeros((1, len(names))), feature_name=names), tmp_path)
    headings, _ = csv.reader(text.splitlines())
    assert "größe" in text
    for j, (heading, name) in enumerate(zip(headings, names, strict=True)):
        read_back = heading.encode("ascii", "backslashreplace").decode("unicode_escape")
        assert read_back == f"x[{j}]:{name}"


def test_a_failed_dump_leaves_the_earlier_file(small, tmp_path, monkeypatch):
    before = dumped(small, tmp_path)

    def fail(*args):
        raise MemoryError

    monkeypatch.setattr(type(small._table), "matrix_of", fail)
    with pytest.raises(MemoryError):
        dumped(small, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [before]
