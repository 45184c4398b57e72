"""pyarrow parses a block in pieces, which may end anywhere."""

import numpy as np
import pytest

import gbjit as gb
from gbjit.api.inputs.readers import delimited


@pytest.mark.parametrize("piece", [8, 64, 1000])
@pytest.mark.parametrize("word", ["b", '"b,\nb"', "b" * 300])
def test_the_size_of_a_piece_changes_nothing(tmp_path, monkeypatch, piece, word):
    rows = [f"{i % 2},{'NA' if i == 150 else i / 7},{word if i % 9 else 'a'}" for i in range(200)]
    (path := tmp_path / "a.csv").write_text("\n".join(["y,x,c", *rows]))
    monkeypatch.setattr(delimited, "PIECE", piece)
    monkeypatch.setattr(delimited, "PIECE_PER_COLUMN", 0)
    ds = gb.Dataset(path, header=True, categorical_feature=["c"], free_raw_data=False)
    i = np.arange(200)
    np.testing.assert_array_equal(ds.info.label, i % 2)
    expected = np.column_stack([np.where(i == 150, np.nan, i / 7), i % 9 > 0])
    np.testing.assert_array_equal(ds.get_data(), expected)
