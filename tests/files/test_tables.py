import datetime
import zipfile

import openpyxl
import pytest

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.files.cells import plain_number, structure
from evalbot.files.source import Source
from evalbot.files.tables import read_table
from evalbot.scorers.number import NumberScorer
from evalbot.scorers.relevance import read_gold
from evalbot.suite.entries import read_entries
from evalbot.suite.spec import CaseFiles

CLEAN = 'id,input,expected_output\n007,"Café, or\ntea?",3.5\nb,a;b|c,no\n'
ROWS = [
    {"id": "007", "input": "Café, or\ntea?", "expected_output": "3.5"},
    {"id": "b", "input": "a;b|c", "expected_output": "no"},
]
SEMICOLONS = 'id;input;expected_output\n007;"Café, or\ntea?";3.5\nb;"a;b|c";no\n'


@pytest.fixture
def read(tmp_path):
    def rows(data, name="cases.csv"):
        if isinstance(data, openpyxl.Workbook):
            data.save(tmp_path / (name := "cases.xlsx"))
        else:
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return [entry.data for entry in read_entries(Source(tmp_path / name, name), name, CaseFiles())]

    return rows


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r", "\r\n")),
        SEMICOLONS,
        f"```csv\n{CLEAN}```\n",
        f"sep=;\n{SEMICOLONS}",
        f"Questions, second draft\n\n{SEMICOLONS};;\n",
        f"Questions,,\nSaved:,Monday,\n,,\n{CLEAN}",
        CLEAN.replace("id,input,expected_output", "ID,Input ,Expected Output"),
        CLEAN + CLEAN.partition("\n")[0],
        f"\ufeff{CLEAN}\ufeff" + CLEAN.partition("\n")[0],
        'id, input, expected_output\n007, "Café, or\ntea?", 3.5\nb, a;b|c, no\n',
        '\tid\tinput\texpected_output\t\n\t007\t"Café, or\ntea?"\t3.5\t\n\tb\ta;b|c\tno\t\n',
        workbook(Notes=[["Read me"]], Cases=[["Title"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(read, data):
    assert read(data) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("input\nHello, you\nBye, you\n", "csv:2: this row has 2 cells"),
        ("a,b;c\n1,2;3\n", "csv:1: the separator could be a comma or a semicolon"),
        ("id;score\na;1,5\nb;2\nTotal;3,5\n", "csv:4: this row sums up"),
        ("Input,INPUT\na,b\n", "`input` is repeated"),
        ("input\n返金できますか？\n".encode("shift_jis"), "csv: this is not UTF-8"),
        (workbook(A=[["input"], ["a"]], B=[["input"], ["b"]]), "could be on the sheets `A`.*`B`"),
        (workbook(A=[["input"], ["=1+1"]]), "xlsx:2: the formula in A2 of `A` has no saved value"),
    ],
)
def test_what_is_in_doubt_is_refused(read, data, message):
    with pytest.raises(Invalid, match=message):
        read(data)


def test_a_case_may_be_called_total(read):
    assert len(read("id,score\na,1\nb,1\ntotal,1\n")) == 3


def test_other_columns_keep_their_names(read, tmp_path):
    assert read("Input,Tone\na,b") == [{"input": "a", "Tone": "b"}]
    header = ["Question", "__expected1", "__metadata:tags[]"]
    (path := tmp_path / "a.csv").write_text(",".join(header) + "\na,b,c")
    assert [list(row) for _, row in read_table(Source(path, "a.csv"), ["question"])] == [header]


def test_a_workbook_gives_what_was_typed(read, tmp_path, monkeypatch):
    book = workbook(A=[list("abcdefg"), [7, 0.25, 0.1 + 0.2, 3.0, True, datetime.date(2024, 1, 2), "=1+1"]])
    book["A"]["A2"].number_format, book["A"]["B2"].number_format = "000", "0%"
    book.save(tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</f><v />", b"</f><v>2</v>").replace(b"<v></v>", b"<v>2</v>"))
    [(_, row)] = read_table(Source(tmp_path / "b.xlsx", "b.xlsx"))
    assert list(row.values()) == ["007", "25%", "0.3", "3", "true", "2024-01-02", "2"]
    with pytest.raises(Invalid, match="cannot be read as a workbook"):
        read(CLEAN, "cases.xlsx")
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    with pytest.raises(Invalid, match="unpacks to over"):
        read(book)


def test_a_column_decides_what_a_comma_means(read):
    def numbers(text):
        return [float(NumberScorer.model_construct().read(row["expected"])) for row in read(text)]

    assert numbers("id;expected\na;1,234\nb;0,5\nc;1.234\nd;1.234,5") == [1.234, 0.5, 1234, 1234.5]
    assert numbers("id;expected\na;1,234\nb;0.5") == numbers('id,expected\na,"1,234"\nb,"0,5"') == [1234, 0.5]
    with pytest.raises(Invalid, match="decimal mark or a thousands mark"):
        numbers("id;expected\na;1,234\nb;5")
    with pytest.raises(Invalid, match="must be one number"):
        numbers("id,expected\na,#DIV/0!")
    assert [plain_number(text) for text in ("1,234", "1, 2", "0,667")] == ["1,234", "1, 2", "0.667"]


def test_lists_in_one_cell(read):
    assert read("input,context\n['a'],['a']") == [{"input": "['a']", "context": ["a"]}]
    assert structure("['a' 'b']") == "['a' 'b']"
    for text in ("['a', 'b']", "a, b", "a;b", "a | b"):
        assert read_gold(text, False, 1).by_id == {"a": 1, "b": 1}
    assert read_gold("Refunds, and more", False, 1).find(["Refunds, and more"], None) == [(1, 1)]
    for text, retrieved in (("a|b", "a|b"), ("Old rules, New rules", "New rules")):
        with pytest.raises(Unscorable, match="one id or several"):
            read_gold(text, False, 1).find([retrieved], None)


def merged(*spans, rows):
    book = workbook(A=rows)
    for span in spans:
        book["A"].merge_cells(span)
    return book


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    rows = [["Our cases"], ["input", "category"], ["a", "billing"], ["b"], ["c"], [], ["d"], ["e", "login"], ["f"]]
    found = read(merged("A1:B1", "B3:B6", "A5:A6", "B8:B900", rows=rows))
    assert [(row["input"], row.get("category")) for row in found] == [
        *((name, "billing") for name in "abc"),
        ("d", None),
        *((name, "login") for name in "ef"),
    ]


def test_a_merged_cell_that_could_belong_to_several_fields_is_refused(read):
    rows = [["input", None, "expected", "output"], ["a", None, "x", None]]
    assert read(merged("A1:B1", "A2:B2", rows=rows)) == [{"input": "a", "expected": "x"}]
    with pytest.raises(Invalid, match=r"cases\.xlsx:2: the merged cell C2:D2 spans several columns"):
        read(merged("C2:D2", rows=rows))
    with pytest.raises(Invalid, match="A1:A2 spans the header"):
        read(merged("A1:A2", rows=rows))
