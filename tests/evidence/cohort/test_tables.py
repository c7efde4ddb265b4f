"""CSV dialects, number formats and dates."""

import gzip
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from evidence.errors import InputError
from evidence.io.tables.dates import is_on_or_after
from evidence.io.tables.reader import TableFile

CLEAN = "id,beta,n,note\n007,0.25,1200,a\n008,-1.5,3,b\n009,,45,\n"
EXPECTED = pd.DataFrame(
    {"id": ["007", "008", "009"], "beta": [0.25, -1.5, np.nan], "n": [1200.0, 3, 45], "note": ["a", "b", ""]}
)
TABLE_VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("-1.5", '"-1,5"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "european thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "title": "Results of 3 May, final\n\n" + CLEAN,
    "padded title": "Results,,,\nExported,2024-05-03,,\n,,,\n" + CLEAN,
    "comments": "## made by a program\n# with a, b, c, d\n" + CLEAN + "# end\n",
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators under the header": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spellings of missing": CLEAN.replace(",,45,", ",#N/A,45,n/a"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "aligned": " id  beta    n note\n007  0.25 1200 a\n008  -1.5    3 b\n009    NA   45 .",
}


def read_table(path):
    """Read `id` and non-numeric columns as text, and the rest as floats."""
    rows, columns = TableFile(path).read_columns(), {}
    for name in rows.columns:
        numbers = None if name == "id" else rows.try_read_numbers(name)
        columns[name] = rows.read_text(name) if numbers is None else numbers
    return pd.DataFrame(columns)


def write_file(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, variant, compress):
    assert_frame_equal(read_table(write_file(tmp_path, compress(TABLE_VARIANTS[variant].encode()))), EXPECTED)


@pytest.mark.parametrize("size", [41, 47, 53])
def test_blocks_never_split_a_quoted_cell(tmp_path, monkeypatch, size):
    monkeypatch.setattr("evidence.io.tables.csv_dialect.BLOCK_BYTES", size)
    table = pd.DataFrame({"n": np.arange(30.0), "note": ["plain", "plain", 'two\n"lines"'] * 10, "x": 0.5})
    assert_frame_equal(read_table(write_file(tmp_path, table.to_csv(index=False))), table)


@pytest.mark.parametrize("gap", [" ", "\N{NO-BREAK SPACE}", "'"])
def test_thousands_may_be_spaced(tmp_path, gap):
    text = "id;n\na;54 000\nb;1 000 000\nc;-12 345 678 901,5\n".replace(" ", gap)
    assert read_table(write_file(tmp_path, text)).n.tolist() == [54_000, 1_000_000, -12_345_678_901.5]


def test_semicolons_inside_cells_are_not_taken_for_the_separator(tmp_path):
    table = read_table(write_file(tmp_path, "gene,synonyms\nLEP,OB;OBS\nACE,DCP;CD143\n"))
    assert table.synonyms.tolist() == ["OB;OBS", "DCP;CD143"]


def test_row_names_from_r_do_not_shift_the_columns(tmp_path):
    table = TableFile(write_file(tmp_path, '"age" "bmi"\n"S1" 50 22.5\n"S2" 61 30.1\n'))
    assert table.read_columns().read_text(table.find_index_column()).tolist() == ["S1", "S2"]
    assert table.read_columns().read_numbers("age").tolist() == [50, 61]


def test_a_point_between_semicolons_is_a_decimal_point_unless_the_file_shows_otherwise(tmp_path):
    assert read_table(write_file(tmp_path, "id;x\na;7.125\nb;8.500\n")).x.tolist() == [7.125, 8.5]
    assert read_table(write_file(tmp_path, "id;x\na;7.125\nb;1.008.500\n")).x.tolist() == [7125, 1_008_500]


def test_long_ids_keep_every_digit(tmp_path):
    assert read_table(write_file(tmp_path, "id,x\n12345678901234567891,1\n")).id[0] == "12345678901234567891"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("id,x\n", "no rows"),
        ("id\tx\nSECRET1\t1,234\nSECRET2\t2,500\n", "thousands or a fraction"),
        ("SECRET1,1.5\nSECRET2,2.5\n", "no header"),
        ("id,x,y\nSECRET1,1,2\nSECRET2,1,2\nSECRET3,1", "row of 2 values"),
        ('id,x,y\nSECRET1,1,a\nSECRET2,1,"b\nSECRET3,1,c\n', "never closed"),
        ("id,x,x\nSECRET1,1,2\n", "same name"),
        ("id,x\nSECRET1,1\n".encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "truncated"),
        (EXPECTED.to_parquet()[:-20], "truncated"),
        (b"PK\x03\x04workbook", "Save the table as CSV"),
        (gzip.compress(b"1," * 5_000_000), "the limit"),
        (",".join(f"c{index}" for index in range(100_001)) + "\n" + "1," * 100_000 + "1\n", "the limit"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_an_unreadable_table_is_rejected_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_table(write_file(tmp_path, content))
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize(
    "dates",
    [
        ["2019-12-31", "2020-02-01T09:30:00Z"],
        ["31/12/2019", "01/02/2020"],
        ["12/31/19", "2/1/20"],
        ["31.12.2019", "1.2.2020 09:30"],
        ["31-Dec-19", "February 1st, 2020"],
        ["31DEC2019", "20200201"],
        ["43830", "43862"],
    ],
)
def test_dates_in_any_format(dates):
    assert is_on_or_after(np.array([*dates, ""]), date(2020, 1, 15), "Here").tolist() == [False, True, False]


def test_an_ambiguous_date_is_rejected_only_where_it_matters():
    assert is_on_or_after(np.array(["01/02/2020"]), date(2020, 1, 1), "Here").all()
    with pytest.raises(InputError, match="day first or month first"):
        is_on_or_after(np.array(["01/02/2020"]), date(2020, 1, 15), "Here")
