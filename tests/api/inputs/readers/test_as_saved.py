"""Files as people save them give the clean file's result, or name the line and the cause."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from tests.api.inputs.readers.reading import cells_of, read

pytestmark = [pytest.mark.usefixtures("blocks"), pytest.mark.filterwarnings("error")]

HEADER = "y,a,b,c\n"
ROWS = "1,0.5,-2,1000\n0,1.118,,3\n1,7,0.25,4\n" * 8
VALUES = np.tile([[0.5, -2, 1000], [1.118, np.nan, 3], [7, 0.25, 4]], (8, 1))
CLEAN = HEADER + ROWS


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


FORMS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CRLF": lambda text: text.replace("\n", "\r\r\n"),
    "no last newline": lambda text: text.rstrip(),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",,", ",NA,").replace(",", " "),
    "aligned": lambda text: text.replace(",,", ",NA,").replace(",", "   ").replace("\n", " \n "),
    "padded": lambda text: text.replace(",", " , "),
    "quotes": quoted,
    "empty lines": lambda text: "\n\n" + text.replace("3\n", "3\n\n") + "\n\n",
    "lines of spaces": lambda text: " \n" + text.replace("3\n", "3\n  \t\n"),
    "empty rows": lambda text: ",,,\n" + text.replace("3\n", '3\n,,,\n"","","",""\n,\n'),
    "title": lambda text: "Sales of 2024\n\n" + text,
    "padded title": lambda text: "Sales,,,\nDraft; do not share,,,\n,,,\n" + text,
    "quoted title": lambda text: '"Sales, by day"\n' + text,
    "title with #": lambda text: "# exported\n" + text,
    "Excel's sep": lambda text: "sep=;\n" + text.replace(",", ";"),
    "signs": lambda text: text.replace("1000", "+1E3").replace("-2", "\u22122"),
    "flags": lambda text: ("\n" + text).replace("\n1,", "\nTRUE,").replace("\n0,", "\nfalse,"),
}


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(write, form, has_header):
    X, info = read(write(FORMS[form](CLEAN if has_header else ROWS)))
    assert_array_equal(X, VALUES)
    assert_array_equal(info.label, [1, 0, 1] * 8)
    assert info.feature_names == (("a", "b", "c") if has_header else None)


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize(
    "text",
    [
        "Sales, Q1, 2024\n" + CLEAN,
        "Sales, by day, of, 2024, final\n" + CLEAN,
        "Year,2024,,\nShop,North,,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,,,,,\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        HEADER + ROWS.replace("\n", ",\n"),
        "Sales,,,,\n" + CLEAN.replace("\n", ",\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
    ],
    ids=range(9),
)
def test_forms_that_a_header_makes_clear(write, text, header):
    X, info = read(write(text), header=header)
    assert_array_equal(X, VALUES)
    assert info.feature_names == ("a", "b", "c")


@pytest.mark.parametrize(
    "spelling",
    [*pyarrow.csv.ConvertOptions().null_values, "None", "?", "nA", "<NA>", "NaT", " ", r"\N"],
)
def test_spellings_of_missing(write, spelling):
    X, _ = read(write(f"1,{spelling},2\n0,3,{spelling}\n"))
    assert_array_equal(X, [[np.nan, 2], [3, np.nan]])


def test_spellings_of_ones_own(write):
    X, _ = read(write("1,-, -999\n0,Missing,2\n"), na_values=["-", "missing", "-999"])
    assert_array_equal(X, [[np.nan, np.nan], [np.nan, 2]])


@pytest.mark.parametrize("delimiter", ";\t")
def test_decimal_commas_need_saying(write, delimiter):
    path = write(CLEAN.replace(",", delimiter).replace(".", ","))
    with pytest.raises(ValueError, match=r"line 2 has '0,5' in column 'a'.*decimal=\",\""):
        read(path)
    assert_array_equal(read(path, decimal=",")[0], VALUES)


def test_with_decimal_commas_a_point_is_not_read(write):
    with pytest.raises(ValueError, match=r"line 2 has '1\.000'.*without grouping"):
        read(write("1;2,5\n0;1.000\n"), decimal=",")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,2,3\n", "line 26 has 3 fields, but most have 4"),
        (CLEAN + "\n\n1,2,3,4,5\n", "line 28 has 5 fields.*quotes"),
        ("1,2\n" + ROWS, "line 1 has 2 fields, but most have 4"),
        (CLEAN + "1,2,4x,4\n", "line 26 has '4x' in column 'b'"),
        (CLEAN + "\n,,,\n1,e,3,4\n", "line 28 has 'e' in column 'a'"),
        (CLEAN + "# end\n", "line 26 has 1 fields"),
        (CLEAN + "#1,2,3,4\n", "line 26 has '#1' in column 'y'.*that is the label"),
        (CLEAN + CLEAN, "line 26 has 'y'"),
        (CLEAN + '1,"1,000.5",3,4\n', "line 26 has '1,000.5'.*without grouping"),
        (CLEAN + "1,5%,3,4\n", "line 26 has '5%'.*units"),
        (CLEAN + '1,"2,3,4\n' + ROWS, "line 26 has a quote that is not closed"),
        (HEADER + '1,"2,3,4\n' + ROWS, "line 2 has a quote that is not closed"),
        (HEADER + '1,2,3,"4\n' + ROWS, "line 2 has a quote that is not closed"),
        ('"1,2,3,4\n' + ROWS, "line 1 has a quote that is not closed"),
        ('y,"a,b,c\n' + ROWS, "line 1 has a quote that is not closed"),
        (HEADER + "1,2\0,3,4\n" + ROWS, "line 2 has a NUL byte"),
        (CLEAN + "\0" * 9, "line 26 has a NUL byte"),
        ("0,1\n1,5\n0,7\n", "line 1 numbers its columns"),
        ("0\n1.5\n2.5\n", "line 1 numbers its column"),
        (",a,b\n" + "1,2,3\n0,4,5\n" * 3, "first column has no name"),
        (CLEAN + ",2,3,4\n", "label must be finite as float32, but line 26 is nan"),
        (CLEAN + "NA,NA,NA,NA\n", "label must be finite as float32, but line 26 is nan"),
        (HEADER + "kg,m,s,K\n" + ROWS, "line 2 has 'kg'"),
        ("1,oops,3,4\n" + ROWS, "line 1 has 'oops' in column 1.*header=True"),
        ("Sales, 2024\n" + ROWS, "line 1 has 2 fields.*skip_rows"),
        ("y,a,b\n" + "1,0,2,5,3,5\n" * 3, "header has 3 fields, but line 2 has 6.*decimal"),
        ("0,1,2,3\n" + ROWS, "line 1 numbers its columns.*header=True or False"),
        ("a,b\nc,d\n", "line 1 has only text"),
        ("y,a,a,c\n" + ROWS, "'a' occurs 2 times"),
        ("y,a,,c\n" + ROWS, "line 2 has a value in a column without a name"),
        (CLEAN.encode() + b"1,2,\xe9,4\n", "line 26 is not utf-8 text.*encoding="),
        (CLEAN.encode("utf-16"), "line 1 is not utf-8 text.*encoding="),
        (CLEAN.encode("utf-16-le"), "line 1 is not utf-8 text.*encoding="),
        ("", "no rows"),
        ("\n \n", "no rows"),
        (HEADER, "no rows below the header"),
    ],
    ids=lambda value: ascii(value[-14:]),
)
def test_a_broken_or_ambiguous_file_names_the_line(write, text, message):
    with pytest.raises(ValueError, match=rf"in .*data\.txt, .*{message}"):
        read(write(text))


def test_options_settle_what_is_ambiguous(write):
    numbered = write("0,1,2,3\n" + ROWS)
    assert read(numbered, header=True, label_column=0)[1].feature_names == ("1", "2", "3")
    assert read(numbered, header=False)[1].n_rows == 25
    assert_array_equal(read(write('1,2\n"x\n' + ROWS), skip_rows=2)[0], VALUES)
    assert_array_equal(read(write(ROWS.replace(",", ":")), delimiter=":")[0], VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_names_are_any_text(write, encoding):
    text = 'y,größe,"a,""b""\nc",#1\n' + ROWS
    X, info = read(write(text.encode(encoding)), encoding=encoding)
    assert info.feature_names == ("größe", 'a,"b"\nc', "#1")
    assert_array_equal(X, VALUES)


def test_lines_are_counted_through_quoted_newlines(write):
    text = "y,note,a\n" + '1,"two\n\nlines",2\n0,5" pipe,3\n' * 10
    assert_array_equal(read(write(text), ignore_column="note")[0][:, 1], [2, 3] * 10)
    with pytest.raises(ValueError, match="line 42 has 'x'"):
        read(write(text + "1,,x\n"), ignore_column="note")


def test_an_index_without_a_name_is_left_out(tmp_path):
    pd.read_csv(io.StringIO(CLEAN)).to_csv(tmp_path / "a.csv")
    X, info = read(tmp_path / "a.csv")
    assert_array_equal(X, VALUES)
    assert info.feature_names == ("a", "b", "c")


def test_without_a_header_a_last_delimiter_could_be_a_feature(write):
    text = ROWS.replace("\n", ",\n")
    with pytest.warns(UserWarning, match="every line ends with a delimiter") as caught:
        assert read(write(text))[1].n_features == 4
    assert caught[0].filename.endswith("reading.py")
    assert read(write(text + "1,2,3,4,5"))[1].n_features == 4


def test_without_a_label_an_empty_row_is_data(write):
    matrix = gb.DMatrix(write("1,2\n,\nNA,NA\n"))
    assert_array_equal(cells_of(matrix), [[1, 2], [np.nan, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("width", [1, 3])
def test_rows_that_are_all_missing_keep_their_place(write, width, delimiter, header):
    values = np.tile([[np.nan], [1.5], [np.nan], [np.nan], [2.5]], (1, width))
    frame = pd.DataFrame(values).add_prefix("x")
    for text in (
        frame.to_csv(index=False, sep=delimiter, header=header),
        pl.from_pandas(frame).write_csv(separator=delimiter, include_header=header),
    ):
        assert_array_equal(cells_of(gb.DMatrix(write(text))), values)
        assert_array_equal(read(write(text), label=range(5), label_column=None)[0], values)


def test_an_empty_last_row(write):
    assert gb.DMatrix(write("a,b\n1,2\nNA,\n\n \n")).n_rows == 2
    assert gb.DMatrix(write('a\r\r\n1\r\r\n""\r\r\n')).n_rows == 2
    for text in "a\n1\n\n", "a\n1\n \n", "a,b\n1,2\n,\n\n", "a\tb\n1\t2\n\t":
        with pytest.raises(ValueError, match="line 3 is blank and is the last"):
            gb.DMatrix(write(text))


@pytest.mark.parametrize(
    "text",
    [
        '"sold" "price"\n"1" 4 2.5\n"2" 6 NA\n',
        '"sold" "price"\n"17" 4 2.5\n"3" 6 NA\n',
        "sold\tprice\n1\t4\t2.5\n2\t6\tNA\n",
        "sold,price\nMazda RX4,4,2.5\nFiat,6,NA\n",
        '"","sold","price"\n"1",4,2.5\n"2",6,NA\n',
    ],
)
def test_tables_of_r_lose_their_row_names(write, text):
    X, info = read(write(text), label_column="sold")
    assert_array_equal(X, [[2.5], [np.nan]])
    assert (info.label.tolist(), info.feature_names) == ([4, 6], ("price",))


def test_a_table_of_r_with_one_column(write):
    matrix = gb.DMatrix(write('"price"\n"1" 2.5\n"2" 4\n'))
    assert (cells_of(matrix).tolist(), matrix.feature_names) == ([[2.5], [4]], ("price",))


def test_beside_an_index_a_column_needs_its_name(write):
    path = write(",a,b,c\n0,5,6,7\n1,8,9,4\n")
    with pytest.raises(ValueError, match="may or may not count the index"):
        read(path, label_column=2)
    assert read(path, label_column="b")[1].label.tolist() == [6, 9]


def zipped(data, names=("a.csv", "__MACOSX/._a.csv")):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(write, suffix):
    packed = PACKERS[suffix](CLEAN.encode())
    assert_array_equal(read(write(packed, f"a.csv.{suffix}"))[0], VALUES)
    for damaged in packed[:-12], CLEAN:
        with pytest.raises(ValueError, match=f"not whole .{suffix.lower()} data"):
            read(write(damaged, f"a.csv.{suffix}"))


def test_an_archive_of_several_files_is_refused(write):
    with pytest.raises(ValueError, match="holds 2 files"):
        read(write(zipped(CLEAN, ["a", "b"]), "a.zip"))


@given(
    st.lists(st.lists(st.floats(), min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from(",;\t "),
)
def test_numbers_are_rounded_correctly(write, rows, delimiter):
    text = "".join(delimiter.join(map(repr, [1, *row])) + "\n" for row in rows)
    assert_array_equal(read(write(text))[0], rows)


@settings(max_examples=300)
@given(st.text(',;\t "\n#:.12a-', max_size=30))
def test_any_text_is_read_or_refused(write, text):
    warnings.simplefilter("ignore", UserWarning)
    try:
        assert gb.Dataset(write(text)).n_rows <= len(text.splitlines())
    except ValueError as error:
        assert re.search(
            r"data\.txt, .*(line \d|no rows|unique|label would be)", str(error), re.DOTALL
        )


@pytest.mark.parametrize(
    ("text", "header", "n_rows", "names"),
    [
        ("name,kind,b,\nx,u,2,\ny,v,NA,\nz,u,4,\n", None, 3, ("name", "kind", "b")),
        ("name,kind,b,\n" + "x,u,S,\n" * 30, True, 30, ("name", "kind", "b")),
        ("red,,S\n" * 30 + "blue,big,M\nred,big,L\n", False, 32, None),
        ("s,0,0,\n" * 30 + "t,NA,NA,NA\nu,1,1,1\n", None, 32, None),
        ("s,,,1\n" * 30 + "t,u,v,NA\nu,v,w,1\n", None, 32, None),
        ("# y a b\n1 2 3\n", None, 1, ("y", "a", "b")),
        ("# y,a,b\n1,2,3\n", None, 1, ("y", "a", "b")),
        ("# my data\n1 2 3\n4 5 6\n", None, 2, None),
        ("y,g,h\n1,1|2|3|4|5|6,a\n0,2|3|4|5|6|7,b\n", None, 2, ("y", "g", "h")),
        ("date\ta\ty\n" + "2020-01-01 12:30:00\t5\t3\n" * 3, None, 3, ("date", "a", "y")),
    ],
    ids=range(10),
)
def test_rows_with_text_are_never_titles(write, text, header, n_rows, names):
    types = ["c"] * (4 if text.startswith("s,") else 3)
    matrix = gb.DMatrix(write(text), header=header, feature_types=types)
    assert (matrix.n_rows, matrix.feature_names) == (n_rows, names)


@pytest.mark.parametrize(
    "text",
    [
        "id,2019,7\n1,5,6\n2,7,8\n",
        "country,2019,2020\nPeru,5,6\n",
        ",400,415,420\n0,1,2,3\n1,3,4,5\n",
        "0,1\n.5,.2\n.3,.4\n",
        "Bern;1;2\nOslo,2,3\nRom,1,4\n",
    ],
)
def test_a_first_line_in_doubt_is_not_guessed(write, text):
    with pytest.raises(ValueError, match=r"line 1 .*header=True"):
        gb.DMatrix(write(text), ignore_column=0)


def test_decimal_commas_in_quotes(write):
    assert read(write('y,b\n1,"1,5"\n0,4\n'), decimal=",")[0].tolist() == [[1.5], [4]]
