"""Whatever a cell or a name holds, it reaches a file, a spreadsheet or a terminal as text."""

import codecs
import csv
import io
import json

import pyarrow as pa
import pytest
from exports import ONE, TWO, write
from hypothesis import assume, example, given
from hypothesis import strategies as st

from polar_trainer.data.tables.formats import FORMATS, open_table, write_table
from polar_trainer.data.tables.source_file import SourceFile
from polar_trainer.data.tables.table import Style, cell_text

PIECES = [*"=+-@＝'\",;|\t\r\n 1.%", "SUM(A1)", "चाय", "😀", "\x1b", "\u202e", "_x000D_", "\ufeff"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
WRITTEN = [suffix for suffix, one in FORMATS.items() if one.write_text or one.write_file]
POSTS = "text,n\nचाय,-1.5\n=1+1,@a\n'=2,-5%\n"


@pytest.fixture
def predict(polar, model_dir):
    return lambda *arguments: polar("predict", *arguments, "--model", model_dir)


def cells_of(content, separator=","):
    rows = csv.reader(io.StringIO(content.removeprefix("\ufeff"), newline=""), delimiter=separator)
    return [row[:2] for row in rows][1:]


def is_live(cell):
    """As a spreadsheet judges it: a sign begins a formula, unless the cell is only a number."""
    cell = cell.strip()
    return cell.startswith((*"=@＝",)) or (cell.startswith((*"+-",)) and cell[1:].strip("1.,%"))


def test_a_format_that_has_no_writer_is_refused_as_such(predict, tmp_path):
    assert {".csv", ".xlsx", ".jsonl", ".parquet"} <= {*WRITTEN}
    code, _, said = predict(write(tmp_path / "a.csv", POSTS), "--out", tmp_path / "b.ods")
    assert code == 2 and "b.ods can only be read" in said


@pytest.mark.parametrize("suffix", [*WRITTEN, ".csv.gz"])
def test_hostile_cells_come_back_from_every_format(suffix, tmp_path):
    @given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;|"))
    @example([("=1", "'=1"), ("''@a", "a;=1")], ",")
    @example([("'=1", "")], ";")
    def check(pairs, separator):
        # Lines of tabs in one cell could be rows of an unquoted TSV, which is refused as ambiguous.
        cells = [{*cell} for pair in pairs for cell in pair]
        assume(suffix != ".tsv" or not any("\t" in cell and cell & {*"\r\n"} for cell in cells))
        names, rows = ["id", "text", "=name"], [[f"r{n}", *pair] for n, pair in enumerate(pairs)]
        schema, file = pa.schema(dict.fromkeys(names, pa.string())), tmp_path / f"a{suffix}"
        for for_excel in False, True:
            write_table(file, schema, rows, Style(separator), for_excel)
            table = open_table(SourceFile(file, file.name))
            found = [[*map(cell_text, cells)] for _, cells in table.rows()]
            assert (table.columns, found) == (names, rows)
        if suffix in (".csv", ".tsv"):
            assert file.read_bytes().startswith(codecs.BOM_UTF8)
            with file.open(encoding="utf-8-sig", newline="") as text:
                raw = csv.reader(text, delimiter=separator if suffix == ".csv" else "\t")
                assert not [cell for row in raw for cell in row if is_live(cell)]

    check()


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_csv_is_safe_by_default_and_every_other_output_is_exact(mark, predict, tmp_path):
    posts, out = write(tmp_path / "a.csv", mark + POSTS), tmp_path / "out.csv"
    assert "formula" not in predict(posts, "--out", out)[2]
    assert out.read_bytes().startswith(codecs.BOM_UTF8)
    guarded = [["चाय", "-1.5"], ["'=1+1", "'@a"], ["''=2", "-5%"]]
    assert cells_of(out.read_text("utf-8")) == guarded
    assert cells_of(predict(posts, "--for-excel")[1]) == guarded

    predict(posts, "--out", out, "--no-for-excel")
    for exact in out.read_text("utf-8"), predict(posts)[1]:
        assert (exact.startswith(f"{mark}text,"), cells_of(exact)) == (True, cells_of(POSTS))
    predict(posts, "--out", lines := tmp_path / "out.jsonl")
    texts = [json.loads(line)["text"] for line in lines.read_text("utf-8").splitlines()]
    assert texts == ["चाय", "=1+1", "'=2"]
    assert predict(posts, "--out", lines, "--for-excel")[0] == 2


def test_a_guarded_file_scores_the_same_and_comes_back_as_it_went_in(predict, tmp_path):
    plain = predict(write(tmp_path / "a.csv", f"text\n@a {ONE}\n- {TWO}\n"))[1]
    again = predict(write(tmp_path / "b.csv", f"\ufefftext\n'@a {ONE}\n'- {TWO}\n"))[1]
    assert again == "\ufeff" + plain.replace("\n@", "\n'@").replace("\n-", "\n'-")


@pytest.mark.parametrize(
    ("name", "separator", "in_csv"),
    [("a.csv", ";", ";"), ("a.csv", "|", "|"), ("a.csv", "\t", "\t"), ("a.txt", "\t", ",")],
)
def test_output_keeps_the_separator(name, separator, in_csv, predict, polar, model_dir, tmp_path):
    rows = "".join(f"{n}{separator}{ONE} {n}\n" for n in range(30))
    posts = write(tmp_path / name, f"id{separator}text\n{rows}")
    assert predict(posts)[1].startswith(f"id{separator}text{separator}")
    predict(posts, "--out", tmp_path / "out.csv")
    polar("sample", posts, "--model", model_dir, "--size", 20, "--out", tmp_path / "checked.csv")
    for file in "out.csv", "checked.csv":
        assert (tmp_path / file).read_text("utf-8-sig").startswith(f"id{in_csv}text{in_csv}")


def test_control_codes_in_names_are_shown(polar, model_dir, tmp_path):
    posts = write(tmp_path / "a\x1b[2J.csv", "text\n" + "".join(f"{ONE} {n}\n" for n in range(30)))
    flags = "--model", model_dir, "--labels", "b\x9bc=d\x07", "--size", 20
    code, printed, said = polar("sample", posts, *flags, "--out", tmp_path / "e\x1b[1m.csv")
    assert (code, {*"\x1b\x9b\x07"} & {*printed, *said}) == (0, set())
    assert "e\\x1b[1m.csv" in printed
    assert "b\\x9bc: d\\x07" in printed
