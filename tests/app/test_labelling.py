"""What `polar label` asks, and what it does to the checked file."""

import csv
import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook
from synthetic import MARKERS, posts, write_csv
from xlsxwriter import Workbook

from modeling_polar import PolarError
from polar_trainer.app.answer_sheet import Answer
from polar_trainer.app.deliverables import Deliverables
from polar_trainer.app.labelling_setup import first_purpose, open_labelling
from polar_trainer.app.live_figures import live_figures
from polar_trainer.app.page import Page
from polar_trainer.app.served_model import ServedModel
from polar_trainer.data.columns import ReadOptions
from polar_trainer.labelling.posts import Posts
from polar_trainer.reports.percentages import bounds, percent
from polar_trainer.training.members import post_vectors

ROOT = Path(__file__).parents[2]
YES, NO = Answer((1,)), Answer((0,))


@pytest.fixture
def file(tmp_path):
    rows = [{"id": row["id"], "text": row["text"]} for row in posts(150, seed=3)]
    return write_csv(tmp_path / "posts.csv", rows)


@pytest.fixture
def opened(model_dir):
    running = []

    def opened(file, checked, *labels):
        read = Posts.open([file], ReadOptions(), None)
        running.append(open_labelling(checked, read, ServedModel(str(model_dir)), labels, []))
        return running[-1]

    yield opened
    for labelling in running:
        labelling.learning.stop()


def answer(labelling, purpose, count=1):
    """By the word that gives the label away. Returns the entries that were asked."""
    asked, deadline = [], time.monotonic() + 60
    while len(asked) < count:
        assert time.monotonic() < deadline, labelling.learning.error
        if entry := labelling.next(purpose):
            text = labelling.posts.file.text(labelling.file.post_rows[entry.pick.post][1])
            assert labelling.answer(entry.id, YES if "vote" in text else NO, entry.answer)
            asked.append(entry)
    return asked


def csv_rows(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


def sheet_rows(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def test_a_sample_of_a_subset_goes_on_within_it(opened, polar, model_dir, tmp_path):
    rows = [{"text": row["text"], "desk": n % 2} for n, row in enumerate(posts(60, seed=3))]
    file, checked = write_csv(tmp_path / "posts.csv", rows), tmp_path / "checked.csv"
    flags = "--labels", "political", "--where", "desk=1", "--size", 5, "--model", model_dir
    assert polar("sample", file, *flags, "--out", checked)[0] == 0
    answer(opened(file, checked), "estimate", 8)
    assert [row["desk"] for row in csv_rows(checked)] == ["1"] * 30


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_the_live_rate_is_the_reports_after_a_restart_and_both_purposes(
    suffix, file, opened, polar, model_dir, tmp_path
):
    scored, checked = tmp_path / "scored.csv", tmp_path / f"checked{suffix}"
    assert polar("predict", file, "--model", model_dir, "--out", scored)[0] == 0
    asked = answer(opened(scored, checked, "Political"), "training", 12)
    asked += answer(labelling := opened(scored, checked), "estimate", 12)
    assert len({entry.pick.post for entry in asked}) == 24
    assert not [name for name in labelling.file.table.columns if name.startswith(("score", "pred"))]
    assert not [*tmp_path.glob("original*")]

    flags = "--model", model_dir, "--out", tmp_path / "r.html", "--json", tmp_path / "r.json"
    assert polar("report", scored, "--checked", checked, "--examples", 0, *flags)[0] == 0
    rate = json.loads((tmp_path / "r.json").read_text())["labels"]["political"]["estimate"]
    [shown] = live_figures(labelling, "estimate")["labels"]
    assert shown["interval"] == pytest.approx([rate["rate"], rate["low"], rate["high"]])
    assert shown["headline"] == f"{percent(rate)} (95% interval {bounds(rate)}%)"


def test_a_trained_models_report_takes_no_scores_from_the_file(opened, model_dir, tmp_path):
    made_up = {f"{kind}_{label}": 1 for kind in ("score", "pred") for label in MARKERS}
    rows = [{"text": f"{r['text']} comet", "pred_language": "eng"} | made_up for r in posts(20)]
    file = write_csv(tmp_path / "scored.csv", rows)
    answer(labelling := opened(file, tmp_path / "checked.csv", "political"), "estimate", 20)
    page = Page(ServedModel(str(model_dir)), "")
    outputs, is_all_flagged = Deliverables(labelling, page, []), []
    for model in page.model, ServedModel(str(model_dir)):
        page.model = model
        outputs.start("report")
        outputs.tasks["report"].wait()
        assert not outputs.tasks["report"].error
        is_all_flagged.append('"flagged"><b>100' in outputs.report_file.read_text("utf-8"))
    assert is_all_flagged == [True, False]


def test_a_chosen_post_enters_a_rate_only_when_its_turn_comes(file, opened, tmp_path):
    labelling = opened(file, checked := tmp_path / "checked.csv", "ballot=vote")
    chosen = {entry.pick.post for entry in answer(labelling, "training", 18)}
    labelling.next("estimate")
    twins = [e for e in labelling.entries() if e.pick.chance and e.pick.post in chosen]
    assert sum(entry.answer.is_open for entry in twins) > 1
    assert not chosen & {entry.pick.post for entry in answer(labelling, "estimate", 50)}
    assert not any(labelling.entry(twin.id).answer.is_open for twin in twins)

    twin = labelling.entry(twins[0].id)
    assert labelling.answer(twin.id, other := YES if twin.answer == NO else NO, twin.answer)
    cells = [row["ballot"] for row in csv_rows(checked) if row["id"] == f"3-{twin.pick.post}"]
    assert cells == [str(other.values[0])] * 2


def test_a_sorted_sample_is_asked_in_the_same_order_and_skips_widen_the_rate(
    file, opened, polar, model_dir, tmp_path
):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    polar("sample", file, "--model", model_dir, "--labels", "ballot", "--size", 40, "--out", first)
    write_csv(second, sorted(csv_rows(first), key=lambda row: "vote" not in row["text"]))
    labelling = opened(file, first)
    assert first_purpose(labelling, ServedModel(str(model_dir))) == "estimate"
    asked = [entry.id for entry in answer(labelling, "estimate", 10)]
    assert [entry.id for entry in answer(opened(file, second), "estimate", 10)] == asked

    for _ in range(10):
        entry = labelling.next("estimate")
        labelling.answer(entry.id, Answer((None,), skipped=True), entry.answer)
    figures = live_figures(opened(file, first), "estimate")
    assert figures["counts"] == "10 answered, 10 of them drawn at random. 10 skipped."
    [shown] = figures["labels"]
    low, high = map(float, shown["sentences"][0].split()[-1].rstrip("%.").split("–"))
    assert low <= 100 * shown["interval"].low + 0.5
    assert high > 100 * shown["interval"].high


def test_a_workbook_from_excel_is_continued_and_nothing_in_it_is_lost(opened, tmp_path):
    before = [
        [*row, f"remark {n}"] for n, row in enumerate(sheet_rows(ROOT / "examples/checked.xlsx"))
    ]
    column = before[0].index("political")
    before[5][column] = ""
    with Workbook(
        checked := tmp_path / "checked.xlsx", {"default_date_format": "d mmm yy"}
    ) as book:
        sheet = book.add_worksheet("Answers")
        for row, cells in enumerate(before):
            sheet.write_row(row, 0, cells)
        book.add_worksheet("Notes").write(0, 0, "Mine")
    original = checked.read_bytes()
    labelling = opened(ROOT / "examples/export.xlsx", checked)
    assert labelling.sheet.labels == ["polarization", "political", "religious"]
    assert checked.read_bytes() == original

    entry = labelling.next("estimate")
    assert (entry.rows, entry.answer.values[1]) == ((4,), None)
    values = entry.answer.values
    assert labelling.answer(entry.id, Answer((values[0], 1, values[2])), entry.answer)
    before[5][column] = 1
    assert [row[:-1] for row in sheet_rows(checked)] == before
    assert (tmp_path / "original-checked.xlsx").read_bytes() == original
    assert "original-checked.xlsx" in live_figures(labelling, "estimate")["notes"][0]


def test_a_german_excels_csv_takes_more_answers_and_a_new_label(file, opened, tmp_path):
    answer(opened(file, checked := tmp_path / "checked.csv", "political"), "estimate", 10)
    rows = csv_rows(checked)
    with checked.open("w", encoding="utf-8-sig", newline="") as out:
        (writer := csv.DictWriter(out, rows[0], delimiter=";")).writeheader()
        words = {"1": "ja", "0": "nein", "": ""}
        writer.writerows(row | {"political": words[row["political"]]} for row in rows)
    labelling = opened(file, checked, "political", "rain=Speaks of rain.")
    entry = labelling.next("estimate")
    assert labelling.answer(entry.id, Answer((entry.answer.values[0], 1)), entry.answer)
    assert [row["political"] for row in csv_rows(checked, ";")] == [r["political"] for r in rows]
    assert opened(file, checked).labels[1].description == "Speaks of rain."


def test_an_edit_made_meanwhile_is_kept_and_a_failed_save_confirms_nothing(
    file, opened, tmp_path, monkeypatch
):
    labelling = opened(file, checked := tmp_path / "checked.csv", "political")
    answer(labelling, "estimate", 2)
    rows = [row | {"remark": "mine"} for row in reversed(csv_rows(checked))]
    write_csv(checked, rows)
    answer(labelling, "estimate")
    assert [(row["id"], row["remark"]) for row in csv_rows(checked)] == [
        (row["id"], "mine") for row in rows
    ]

    entry = labelling.next("estimate")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: os.close(-1))
        with pytest.raises(PolarError, match="could not be saved"):
            labelling.answer(entry.id, YES, entry.answer)
    assert labelling.next("estimate") == entry
    answer(labelling, "estimate")
    assert sum(bool(row["political"]) for row in csv_rows(checked)) == 4

    checked.write_text(broken := "text,sample_key\nsomething else,1\n")
    for _ in range(2):
        with pytest.raises(PolarError, match="sample_posts"):
            labelling.answer(entry.id, YES, NO)
    assert checked.read_text() == broken


def given(path, label="political"):
    """Each answered post's answers, by its id. It has two if the file contradicts itself."""
    found = defaultdict(set)
    for row in csv_rows(path):
        if row[label]:
            found[row["id"]].add(row[label])
    return {id_: "".join(sorted(cells)) for id_, cells in found.items()}


def flip(labelling, entry):
    before = labelling.entry(entry.id).answer
    assert labelling.answer(entry.id, YES if before == NO else NO, before)


def id_of(entry):
    return f"3-{entry.pick.post}"


def edited(rows, changes, label="political"):
    return [row | {label: changes.get(row["id"], row[label])} for row in rows]


def notes(labelling):
    return " ".join(live_figures(labelling, "estimate")["notes"])


@pytest.mark.parametrize("noticed_by", ["the next answer", "a poll", "stopping", "a restart"])
def test_an_older_copy_is_merged_with_the_newer_answers(noticed_by, file, opened, tmp_path):
    labelling = opened(file, checked := tmp_path / "checked.csv", "political")
    changed_here, changed_there, cleared, taken_back, _ = answer(labelling, "estimate", 5)
    older = csv_rows(checked)
    answer(labelling, "estimate", 3)
    answer(labelling, "training", 2)  # rows that the older copy lacks
    flip(labelling, changed_here)
    labelling.answer(taken_back.id, Answer((None,)), labelling.entry(taken_back.id).answer)
    expected, texts = given(checked), [row["text"] for row in csv_rows(checked)]
    new = next(row["id"] for row in older if row["id"] not in {*expected, id_of(taken_back)})
    edits = {id_of(changed_there): str(1 - int(expected[id_of(changed_there)])), new: "1"}
    rows = edited(older, edits | {id_of(cleared): ""})
    write_csv(checked, [row | {"remark": row["id"]} for row in reversed(rows)])
    expected = {id_: cell for id_, cell in (expected | edits).items() if id_ != id_of(cleared)}

    if noticed_by == "the next answer":
        flip(labelling, changed_here)
        expected[id_of(changed_here)] = str(1 - int(expected[id_of(changed_here)]))
    elif noticed_by == "stopping":
        labelling.close()
        assert given(checked) == expected
    elif noticed_by == "a restart":
        labelling = opened(file, checked)
    assert "newer answers are back in it: 7 posts (line " in notes(labelling)
    assert "changed there are kept: 3 posts (line " in notes(labelling)
    assert given(checked) == expected
    assert sorted(row["text"] for row in csv_rows(checked)) == sorted(texts)
    assert [row["remark"] for row in csv_rows(checked)][:50] == [row["id"] for row in older][::-1]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_a_sample_that_was_open_all_along_loses_no_answer_skip_or_label(
    suffix, file, opened, polar, model_dir, tmp_path
):
    checked, model = tmp_path / f"checked{suffix}", ("--model", model_dir)
    polar("sample", file, *model, "--labels", "political", "--size", 6, "--out", checked)
    older = checked.read_bytes()
    answer(opened(file, checked), "estimate", 8)
    labelling = opened(file, checked, "political", "rain=Speaks of rain.")
    for new in Answer((0, 1)), Answer((1, None), skipped=True):
        entry = labelling.next("estimate")
        labelling.answer(entry.id, new, entry.answer)
    checked.write_bytes(older)

    for command in ("report", file, "--checked", checked, *model), ("train", checked):
        code, _, message = polar(*command, "--out", tmp_path / "out.html")
        assert (code, "is an older copy" in message, "8 of its posts" in message) == (2, True, True)
    again = opened(file, checked)
    assert again.labels[1].description == "Speaks of rain."
    assert {e.id: e for e in again.entries()} == {e.id: e for e in labelling.sheet.entries.values()}
    assert polar("report", file, "--checked", checked, *model, "--out", tmp_path / "r.html")[0] == 0


def test_a_spreadsheet_that_saves_twice_does_not_make_its_edit_twice(file, opened, tmp_path):
    labelling = opened(file, checked := tmp_path / "checked.csv", "political")
    [entry] = answer(labelling, "estimate")
    mine = given(checked)[id_of(entry)]
    older = edited(csv_rows(checked), {id_of(entry): str(1 - int(mine))})
    answer(labelling, "estimate")
    write_csv(checked, older)
    flip(labelling, entry)
    write_csv(checked, older)
    assert "2 answered" in live_figures(labelling, "estimate")["counts"]
    assert given(checked)[id_of(entry)] == mine


def test_a_file_that_takes_a_moved_ones_name_starts_afresh(file, opened, tmp_path):
    answer(opened(file, checked := tmp_path / "checked.csv", "political"), "estimate", 3)
    checked.rename(tmp_path / "first.csv")
    answer(opened(file, checked, "political"), "estimate")
    assert live_figures(opened(file, checked), "estimate")["counts"].startswith("1 answered")
    log = (tmp_path / ".checked.csv.log").read_text()
    assert not [row for row in csv_rows(checked) if row["text"] in log]


def test_two_answers_for_one_post_are_both_kept_until_they_are_settled(
    file, opened, polar, model_dir, tmp_path
):
    labelling = opened(file, checked := tmp_path / "checked.csv", "political")
    answer(labelling, "estimate", 20)
    older = csv_rows(checked)
    [entry] = answer(labelling, "estimate")
    write_csv(checked, edited(older, {id_of(entry): str(1 - int(given(checked)[id_of(entry)]))}))
    counts = live_figures(labelling, "estimate")["counts"]
    assert counts == "20 answered, 20 of them drawn at random. 1 with two answers to settle."
    assert given(checked)[id_of(entry)] == "01"
    for command in ("report", file, "--checked", checked, "--model", model_dir), ("train", checked):
        code, _, message = polar(*command, "--out", tmp_path / "out.html")
        assert code == 2 and "is answered with both 1 and 0 for political" in message

    labelling = opened(file, checked)
    asked = labelling.next("training")
    assert (asked.id, asked.disputed, asked.answer.values) == (entry.id, ("political",), (None,))
    assert labelling.answer(asked.id, YES, asked.answer)
    assert (given(checked)[id_of(entry)], len(csv_rows(checked))) == ("1", len(older))
    assert not labelling.next("estimate").disputed


def test_the_page_never_makes_two_rows_of_a_post_contradict_each_other(file, opened, tmp_path):
    labelling = opened(file, checked := tmp_path / "checked.csv", "ballot=vote")
    chosen = {entry.pick.post for entry in answer(labelling, "training", 18)}
    answer(labelling, "estimate", 50)
    twin = next(e for e in labelling.entries() if e.pick.chance and e.pick.post in chosen)
    rows = csv_rows(checked)
    write_csv(checked, [*rows, next(row for row in rows if row["id"] == id_of(twin))])

    labelling = opened(file, checked, "ballot", "rain")
    before = labelling.entry(twin.id).answer
    assert labelling.answer(twin.id, Answer((other := 1 - before.values[0], 1)), before)
    assert given(checked, "ballot")[id_of(twin)] == str(other)


def test_a_new_label_leaves_the_count_of_answered_posts(file, opened, tmp_path):
    answer(opened(file, checked := tmp_path / "checked.csv", "political"), "estimate", 4)
    assert live_figures(opened(file, checked, "political", "rain"), "estimate")["counts"] == (
        "4 answered, 4 of them drawn at random. 4 of them will be asked again, for rain."
    )


@pytest.mark.parametrize(("name", "separator"), [("checked.csv", ";"), ("checked.tsv", "\t")])
def test_the_file_keeps_its_separator(name, separator, file, opened, tmp_path):
    answer(opened(file, first := tmp_path / "first.csv", "political"), "estimate")
    (checked := tmp_path / name).write_bytes(first.read_bytes().replace(b",", separator.encode()))
    answer(opened(file, checked), "estimate")
    assert checked.read_text("utf-8-sig").startswith(separator.join(["id", "text", "political"]))


def test_teaching_begins_before_all_posts_are_encoded(opened, tmp_path, monkeypatch):
    rows = [{"text": f"{row['text']} comet"} for row in posts(400, seed=11)]
    labelling = opened(write_csv(tmp_path / "many.csv", rows), tmp_path / "c.csv", "ballot=vote")
    vectors, encode = labelling.learning.vectors, post_vectors.PostVectors._advance

    def stop_after_a_chunk(vectors):
        encode(vectors)
        vectors._stopping.set()

    monkeypatch.setattr(post_vectors.PostVectors, "_advance", stop_after_a_chunk)
    answer(labelling, "training", 3)
    assert live_figures(labelling, "training")["encoded"] == [vectors.done, vectors.total]
    assert vectors.done < vectors.total


def test_checking_a_rate_encodes_nothing(file, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(post_vectors.TextEncoder, "__call__", None)
    labelling = opened(file, tmp_path / "checked.csv", "political")
    answer(labelling, "estimate", 2)
    assert not labelling.learning.has_started


def test_a_file_that_is_not_its_own_is_refused_and_left_alone(file, polar, model_dir, tmp_path):
    other = shutil.copy(file, tmp_path / "other.csv")
    for checked, labels, cause in [
        (file, [], "is an input"),
        (other, [], "Give a file from polar sample or polar label"),
        (tmp_path / "checked.ods", [], "format"),
        (tmp_path / "new.csv", ["--labels", "text=the post"], "cannot be called"),
        (tmp_path / "new.csv", ["--labels", "sample_row"], "cannot be called"),
    ]:
        code, _, message = polar("label", file, "--checked", checked, "--model", model_dir, *labels)
        assert (code, "--out" in message) == (2, False)
        assert cause in message
    assert other.read_bytes() == file.read_bytes()


def test_an_answer_that_was_only_logged_is_saved_at_the_next_start(file, opened, tmp_path):
    labelling = opened(file, checked := tmp_path / "checked.csv", "mine")
    [entry], before = answer(labelling, "estimate"), checked.read_bytes()
    [row] = [row for row in csv_rows(checked) if row["mine"]]
    number, first = int(row["sample_row"]), int(row["mine"])
    flip(labelling, entry)
    checked.write_bytes(before)  # as after a kill between the log and the file
    annotator = runpy.run_path(ROOT / "scripts/kill_labelling.py")["Annotator"](0)
    annotator.allowed = {number: {0, 1}}
    assert not annotator.lost(checked)

    told = notes(opened(file, checked))
    assert "back in it: 1 post" in told and "Another program" not in told
    assert [row["mine"] for row in csv_rows(checked) if row["mine"]] == [str(1 - first)]
    assert not annotator.lost(checked)
    annotator.allowed = {number: {first}}
    assert annotator.lost(checked) == {number}


def test_a_killed_server_loses_no_confirmed_answer(file, model_dir):
    script = ROOT / "scripts/kill_labelling.py"
    command = [sys.executable, script, file, "--model", model_dir, "--kills", "3"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.endswith(" confirmed answers, 0 lost.\n")
