import datetime
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from specc.data import delimited, load_table, read_table, save_table
from specc.errors import DataError, SpecError
from specc.spec import TableSpec, parse_spec

CLEAN = "id,site,x\n007,Köln,1.5\n7,東京,-2\n8,New York,1234.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["as a small file", "as a large file"])
def read(request, tmp_path, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr(delimited, "LARGE_FILE_BYTES", 0)

    def read(content, **keys):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(TableSpec(name="t", file="t.csv", **keys), tmp_path)

    return read


def labels(table, name):
    return table.labels(name).cells().tolist()


def assert_clean(table):
    assert table.names == ("id", "site", "x")
    assert labels(table, "id") == ["007", "7", "8"]
    assert labels(table, "site") == ["Köln", "東京", "New York"]
    assert table.numbers("x").tolist() == [1.5, -2, 1234.25]
    assert table.row_numbers.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        SEMICOLONS,
        SEMICOLONS.replace("1234", "1.234"),
        CLEAN.replace("1234.25", '"1,234.25"').replace("-", "−"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " ").replace("New York", '"New York"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",Köln", ', "Köln" '),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("ö", "o\u0308"),
    ],
)
def test_files_as_people_save_them(read, content):
    table = read(content)
    assert_clean(table)
    assert table.messages == ()


@pytest.mark.parametrize("title", ["Survey", "Survey,,", "Survey, 2024", "# Survey"])
def test_a_title_is_skipped_and_reported(read, title):
    table = read(f"{title}\n\n{CLEAN}")
    assert_clean(table)
    (message,) = table.messages
    assert message.startswith("t.csv: skipped line 1, above the header:") and "Survey" in message
    assert table.place("x", [0, 2]) == "t.csv, column `x`, lines 4 and 6"


def test_keys_settle_what_is_ambiguous(read):
    assert_clean(read("a,b,c\n" + CLEAN, header=2))
    assert_clean(read(CLEAN.replace(",", ":"), delimiter=":"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert read("a;b\n1.234;1\n5;2\n", decimal=",").numbers("a").tolist() == [1234, 5]
    assert read("a;b\n1.234;1\n5;2\n", decimal=".").numbers("a").tolist() == [1.234, 5]
    assert read("a\n1,5\n2,5\n", delimiter=";").numbers("a").tolist() == [1.5, 2.5]
    assert labels(read("g\nNA\nNone\n", na=()), "g") == ["NA", "None"]
    assert labels(read("g\nNA\nNone\n", na=("NA",)), "g") == ["", "None"]
    assert labels(read("g\nAa\naa\n", case="keep"), "g") == ["Aa", "aa"]
    assert labels(read("g\nAa\naa\n", case="ignore"), "g") == ["aa", "aa"]
    assert labels(read("d\n01/02/2024\n", dates="mdy"), "d") == ["2024-01-02"]
    assert labels(read("d\n01/02/2024\n", dates="text"), "d") == ["01/02/2024"]


@pytest.mark.parametrize(
    ("content", "use", "expected"),
    [
        (
            "a,b\n1.5,1\n\nx,2\n2,3\nx,4\n",
            "numbers",
            "`x` is not a number\n  t.csv, column `a`, lines 4 and 6",
        ),
        ('a,b\n1,"two\nlines"\n1_0,2\n', "numbers", "`1_0` is not a number\n  t.csv, column `a`, line 4"),
        ("a;b\n1.234;1\n5;2\n", "numbers", '`1.234` could be 1.234 or 1234.*`decimal: "."`'),
        ('a,b\n"1,234",1\n', "numbers", "`1,234` could be 1234 or 1.234"),
        ("a;b\n1,5;1\n2.5;2\n3,5;3\n", "numbers", "`2.5` is not a number.*one decimal mark"),
        ("a,b\nDE,1\nNA,2\n", "labels", r"`NA` could be.*line 3.*`na: \[NA\]`.*`na: \[\]`"),
        ("a,b\nMale,1\nmale,2\n", "labels", "`Male` and `male` differ only by case.*`case: ignore`"),
        ("a,b\n01/02/2024,1\n", "labels", "could be 2024-02-01 or 2024-01-02.*`dates: dmy`"),
        ("a,a\n1,2\n", "numbers", "two columns have this name"),
        ("A,b\n1,2\n", "numbers", "no column `a`.*did you mean `A`"),
        (
            "a,b\n1,2\n3,4,5\n6,7\n",
            "numbers",
            "a row has 3 cells, but the header on line 1 has 2\n  t.csv, line 3",
        ),
        ("a,b\n1,2\n3,4\n# note\n", "numbers", "a row has 1 cell,.*line 4"),
        ('a,b\n1,"x\n2,y\n3,z\n', "numbers", "a quote opens here.*line 2"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "numbers", "a quote opens here.*line 2"),
        ("1,2\n3,4\n", "numbers", "found numbers where the column names should be"),
        ("a,b\n", "numbers", "no rows"),
        ("\n", "numbers", "is empty"),
        ("a,b\né,1\n".encode("cp1252"), "labels", "not UTF-8 text.*`encoding`"),
        ("a,b\n1,2\n".encode("utf-16-le"), "labels", "zero bytes.*`encoding`"),
    ],
)
def test_refusals(read, content, use, expected):
    with pytest.raises(DataError, match=f"(?s){expected}"):
        getattr(read(content), use)("a")


def test_a_name_may_span_lines(read):
    table = read('"body\nmass",b\n1,2\n')
    assert (table.numbers("body mass").tolist(), table.lines.tolist()) == ([1], [3])


def test_missing_cells_and_truths(read):
    table = read("a,b\n1.5,true\nNA,FALSE\n,True\n-999.0,n/a\nnan,0\n", na=("-999",))
    assert_array_equal(table.numbers("a"), [1.5, *[np.nan] * 4])
    assert_array_equal(table.numbers("b"), [1, 0, 1, np.nan, 0])


def test_labels_are_spelled_as_typed(read):
    table = read("a,b\n1.1,9007199254740992\n1.10,9007199254740993\n")
    assert labels(table, "a") == ["1.1", "1.10"]
    assert labels(table, "b") == ["9007199254740992", "9007199254740993"]


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-05 00:00:00\n2024-01-20",
        "05/01/2024\n20/01/2024",
        "1/5/24\n1/20/24",
        "05.01.2024\n20.01.2024",
        "5 Jan 2024\n20-Jan-2024",
        "2024年1月5日\n2024/1/20",
    ],
)
def test_dates_are_spelled_one_way(read, dates):
    assert labels(read(f"day\n{dates}\n"), "day") == ["2024-01-05", "2024-01-20"]


def test_unused_cells_are_never_checked(read):
    table = read("a,g,junk,junk\n1.5,x,?,?\noops,NA,?,?\n3,y,?,?\n").select([True, False, True])
    assert (table.numbers("a").tolist(), labels(table, "g")) == ([1.5, 3], ["x", "y"])
    assert table.row_numbers.tolist() == [1, 3]


def test_a_line_of_totals_is_pointed_out(read):
    (message,) = read("g,n\na,1\nb,2\nTotal,3\n").messages
    assert message.startswith("t.csv, line 4: `Total` is read as a row")


def test_a_saved_table_reads_the_same(read, tmp_path):
    save_table(read(SEMICOLONS), tmp_path / "all.parquet")
    assert_clean(load_table(tmp_path / "all.parquet"))
    table = read("Title\nu,g,x\n?,NA,1.5\n?,b,bad\n?,,2\n", na=()).select([2, 0])
    save_table(table, tmp_path / "some.parquet", ["x", "g"])
    loaded = load_table(tmp_path / "some.parquet")
    assert (loaded.names, labels(loaded, "g"), loaded.numbers("x").tolist()) == (
        ("g", "x"),
        ["", "NA"],
        [2, 1.5],
    )
    assert (loaded.row_numbers.tolist(), loaded.place(rows=[0])) == ([3, 1], "t.csv, line 5")
    (tmp_path / "some.parquet").write_bytes(b"PAR1")
    with pytest.raises(DataError, match="damaged"):
        load_table(tmp_path / "some.parquet")


def test_many_rows(read):
    x = np.random.default_rng(1).normal(size=120_000)
    lines = [f"g{i % 7},{value!r},{value!r}" for i, value in enumerate(x.tolist())]
    lines[-2] = "g0,NA,oops"
    table = read("g,x,y\n" + "\n".join(lines))
    x[-2] = np.nan
    assert_array_equal(table.numbers("x"), x)
    assert table.labels("g").codes[:9].tolist() == [0, 1, 2, 3, 4, 5, 6, 0, 1]
    with pytest.raises(DataError, match="line 120000"):
        table.numbers("y")


def test_workbook(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "Notes"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    rows = [[], ["Survey"], ["id", "day", "x", "ok"], ["007", datetime.date(2024, 1, 5), 1.234, True], []]
    for row in [*rows, [7, datetime.datetime(2024, 1, 6), "2,5", None]]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    table = read_table(TableSpec(name="t", file="t.xlsx", sheet="Data", decimal=","), tmp_path)
    assert (labels(table, "id"), labels(table, "day")) == (["007", "7"], ["2024-01-05", "2024-01-06"])
    assert_array_equal([table.numbers("x"), table.numbers("ok")], [[1.234, 2.5], [1, np.nan]])
    assert table.place(rows=[0, 1]) == "t.xlsx, rows 4 and 6" and "Survey" in table.messages[0]
    for sheet, expected in [(None, "several sheets: `Notes` and `Data`"), ("data", "did you mean `Data`")]:
        with pytest.raises(DataError, match=expected):
            read_table(TableSpec(name="t", file="t.xlsx", sheet=sheet), tmp_path)


def test_a_formulas_error_is_not_an_empty_cell(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in [["x", "g", "unused"], [1, "a", "#NUM!"], ["#DIV/0!", "#REF!", None], ["#N/A", "b", 1]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(TableSpec(name="t", file="t.xlsx"), tmp_path)
    with pytest.raises(DataError, match=r"(?s)`#DIV/0!` is not a number.*row 3"):
        table.numbers("x")
    with pytest.raises(DataError, match=r"(?s)`#REF!` is a spreadsheet's error.*row 3"):
        labels(table, "g")
    table = read_table(TableSpec(name="t", file="t.xlsx", na=("#DIV/0!",)), tmp_path)
    assert_array_equal(table.numbers("x"), [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("file:///t.csv", "not a local file"),
        ("t*.csv", "patterns are not expanded"),
        ("table.cvs", "m.yaml:1:11.*did you mean `table.csv`"),
        (".", "not a regular file"),
        ("table.xlsx", "cannot read the workbook"),
        ("table.parquet", "cannot read the Parquet file"),
        ("table.rds", "save the table as CSV"),
    ],
)
def test_bad_paths(tmp_path, file, expected):
    for suffix in ("csv", "xlsx", "parquet", "rds"):
        (tmp_path / f"table.{suffix}").write_text(CLEAN, encoding="utf-8")
    spec = parse_spec(f"data: {{t: '{file}'}}", "m.yaml")
    with pytest.raises(DataError, match=f"(?s){expected}"):
        read_table(spec.tables["t"], tmp_path)


def test_a_supplied_path_replaces_the_specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t[1].csv").write_text(CLEAN, encoding="utf-8")
    assert_clean(read_table(TableSpec(name="t", file="other.csv"), "elsewhere", "t[1].csv"))
    with pytest.raises(SpecError, match="--data t=FILE"):
        read_table(TableSpec(name="t"), tmp_path)


def test_reading_and_saving_do_not_import_pandas(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + "9,,NA\n", encoding="utf-8")
    script = """
import sys
from specc.data import delimited, load_table, read_table, save_table
from specc.spec import TableSpec
def use(table):
    table.numbers("x"), table.labels("site"), table.labels("id")
    return table
use(read_table(TableSpec(name="t", file="t.csv"), "."))
print(sorted({"pandas", "pyarrow", "clevercsv"} & set(sys.modules)))
delimited.LARGE_FILE_BYTES = 0
save_table(use(read_table(TableSpec(name="t", file="t.csv"), ".")), "t.parquet")
use(load_table("t.parquet")), use(read_table(TableSpec(name="t", file="t.parquet"), "."))
print("pandas" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["[]", "False"], done.stderr
