"""`polar serve`, in a real browser, at a desktop's width and a phone's."""

import csv
import json
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook
from synthetic import posts, scores, write_csv
from xlsxwriter import Workbook

from polar_trainer.app import file_job, page
from polar_trainer.reports import posts_quotes
from polar_trainer.scoring.loader import load_model

HTML = "<img src=x onerror=alert(1)>"
ARABIC = "RT @user: كل من يصوّت لهذا الحزب خائن vote"


@pytest.fixture(scope="module")
def model(model_dir, tmp_path_factory):
    folder = shutil.copytree(model_dir, tmp_path_factory.mktemp("page") / "model")
    config = json.loads((folder / "config.json").read_text())
    config["glossary"] = {"political": {"name": HTML, "definition": "<b>About votes.</b>"}}
    config["unsupported"] = {"hin": ["other"]}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def url(start_server, model):
    return start_server("serve", "--model", model, "--precision", "fp32")


@pytest.fixture(params=[1200, 390])
def tab(request, open_page, url):
    with open_page(url, request.param) as tab:
        yield tab


def score(tab, text):
    tab.get_by_label("Post", exact=True).fill(text)
    tab.get_by_role("button", name="Score").click()


def upload(tab, file):
    tab.get_by_role("tab", name="A file").click()
    tab.get_by_label("A file of posts").set_input_files(file)


def downloaded(tab, title):
    with tab.expect_download() as download:
        tab.get_by_role("link", name=f"Download {title}").click()
    return download.value


def test_a_post_shows_its_scores_in_sight_and_explained_and_html_stays_text(tab, model):
    tab.get_by_label("Language").first.select_option(label="Hindi")
    score(tab, text := f"vote the day {HTML}")
    [result] = load_model(model, "fp32").predict([text], "hin")
    names = [HTML if label == "political" else label for label in result["labels"]]
    assert HTML in names
    expect(tab.locator("#verdict")).to_have_text(f"Flagged for {', '.join(names)}.")
    expect(tab.locator("#verdict")).to_be_in_viewport(ratio=1)
    rows = tab.locator("#scores li").all()
    shown = [float(row.get_attribute("data-score")) for row in rows]
    assert shown == pytest.approx(scores(load_model(model, "fp32"), [text], "hin")[0], abs=1e-4)
    expect(rows[0]).to_contain_text(f"{HTML} ✓ <b>About votes.</b>")
    expect(rows[0].locator(".why")).to_have_text(text)
    assert "vote" in rows[0].locator("mark").all_inner_texts()
    assert tab.locator("img").count() == 0

    whole, filled = (rows[0].locator(part).bounding_box() for part in (".bar", ".bar span"))
    assert whole["width"] > 100
    assert filled["width"] / whole["width"] == pytest.approx(shown[0], abs=0.02)
    expect(rows[0].get_by_text(re.compile(r"threshold 0\.\d\d"))).to_be_in_viewport(ratio=1)
    expect(rows[2]).to_contain_text("unsupported")
    for words in "reaches the threshold", "Deleting this word", "almost no posts":
        expect(tab.get_by_text(words)).to_be_visible()

    score(tab, ARABIC)
    expect(tab.locator("#text")).to_have_css("direction", "rtl")
    expect(tab.locator(".why").first).to_have_css("direction", "rtl")


def test_a_label_that_a_rule_holds_back_says_what_it_needs(tab, monkeypatch):
    scored = page.scored_post

    def with_a_rule(served, text, language):
        monkeypatch.setattr(served.config, "implies", {"religious": ["political"]})
        monkeypatch.setattr(served.loaded.config, "implies", {"religious": ["political"]})
        return scored(served, text, language)

    monkeypatch.setattr(page, "scored_post", with_a_rule)
    score(tab, "pray the day")
    expect(tab.locator("#verdict")).to_have_text("No label applies to this post.")
    expect(tab.locator(".lacks")).to_have_text(f"Not flagged, because it also needs {HTML}.")
    bars = [bar.bounding_box() for bar in tab.locator("#scores .bar").all()]
    assert len({(round(bar["x"]), round(bar["width"])) for bar in bars}) == 1


def test_a_result_or_an_error_belongs_to_the_input_beside_it(tab, monkeypatch):
    score(tab, "vote the day")
    expect(tab.locator("#scores .applies")).to_have_count(1)
    tab.locator("#examples button").last.click()
    expect(tab.locator("#verdict")).to_have_text("No label applies to this post.")
    expect(tab.locator("#verdict")).to_be_in_viewport()
    tab.locator("#text").press("x")
    expect(tab.locator("#scores li")).to_have_count(0)

    score(tab, "x" * 250_001)
    expect(tab.get_by_role("alert")).to_contain_text("the limit is 250,000")

    release, scored = threading.Event(), page.scored_post

    def slow_on_votes(model, text, language):
        assert "vote" not in text or release.wait(30)
        return scored(model, text, language)

    monkeypatch.setattr(page, "scored_post", slow_on_votes)
    score(tab, "vote the day")
    score(tab, "pray the day")
    expect(tab.locator("#verdict")).to_have_text("Flagged for religious.")
    release.set()
    tab.wait_for_timeout(200)
    expect(tab.locator("#verdict")).to_have_text("Flagged for religious.")
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_a_file_shows_progress_outlasts_a_reload_stops_and_blocks_nothing(
    tab, tmp_path, monkeypatch
):
    release, runs, rows = threading.Event(), [], file_job.FileLabeller.rows

    def held_after_a_chunk(labeller):
        runs.append(labeller)
        for number, row in enumerate(rows(labeller)):
            assert number != file_job.CHUNK or release.wait(30)
            yield row

    monkeypatch.setattr(file_job.FileLabeller, "rows", held_after_a_chunk)
    upload(tab, write_csv(tmp_path / "many.csv", posts(100)))
    tab.get_by_role("button", name="Label the file").dblclick()
    status = tab.locator("#file-status")
    expect(status).to_contain_text("Labelled 32 of 100 rows")
    tab.reload()
    expect(tab.get_by_role("progressbar")).to_have_attribute("value", "32")
    tab.get_by_role("tab", name="A post").click()
    score(tab, "pray the day")
    expect(tab.locator("#verdict")).to_have_text("Flagged for religious.")
    tab.get_by_role("tab", name="A file").click()
    tab.get_by_role("button", name="Stop").click()
    expect(status).to_have_text("Stopping…")
    release.set()
    expect(status).to_have_text("Stopped.")
    expect(tab.locator("#downloads a")).to_have_count(0)
    assert len(runs) == 1

    release.clear()
    tab.get_by_role("button", name="Label the file").click()
    expect(status).to_contain_text("Labelled 32 of 100 rows")
    tab.get_by_label("Text column").select_option("id")
    release.set()
    expect(tab.locator("#description")).to_contain_text("Text: id")
    expect(status).to_have_text("many.csv is ready to be labelled.")
    expect(tab.locator("#downloads a")).to_have_count(0)


def test_the_report_shows_progress_and_goes_on_after_a_stop(tab, tmp_path, monkeypatch):
    release, runs = threading.Event(), []
    reasons, rows = posts_quotes.reasons, file_job.FileLabeller.rows

    def held_after_an_example(*arguments):
        found = reasons(*arguments)
        assert release.wait(30)
        return found

    monkeypatch.setattr(posts_quotes, "reasons", held_after_an_example)
    monkeypatch.setattr(file_job.FileLabeller, "rows", lambda one: runs.append(one) or rows(one))
    upload(tab, write_csv(tmp_path / "many.csv", posts(40)))
    tab.get_by_role("button", name="Label the file").click()
    status = tab.locator("#file-status")
    expect(status).to_have_text(re.compile(r"Writing the report: marking .* \d+"))
    tab.get_by_role("button", name="Stop").click()
    expect(status).to_have_text("Stopping…")
    release.set()
    expect(status).to_have_text("Stopped.")
    expect(tab.locator("#downloads a")).to_have_text(["Download CSV", "Download Excel"])
    tab.get_by_role("button", name="Write the rest").click()
    assert "40 posts" in downloaded(tab, "the report").path().read_text("utf-8")
    expect(status).to_have_text("Labelled 40 rows of many.csv.")
    expect(tab.get_by_role("button", name="Label the file")).to_be_disabled()
    assert len(runs) == 1


def test_a_column_that_is_named_like_a_label_does_not_end_the_report(open_page, url, tmp_path):
    rows = [{"text": row["text"], "political": f"party {n % 3}"} for n, row in enumerate(posts(20))]
    with open_page(url) as tab:
        upload(tab, write_csv(tmp_path / "posts.csv", rows))
        tab.get_by_role("button", name="Label the file").click()
        assert "20 posts" in downloaded(tab, "the report").path().read_text("utf-8")
        expect(tab.get_by_role("alert")).to_have_count(0)


def test_the_report_is_grouped_by_the_column_that_is_chosen(tab, tmp_path):
    rows = [{"text": row["text"], "user": n, "desk": n % 2} for n, row in enumerate(posts(20))]
    upload(tab, write_csv(tmp_path / "posts.csv", rows))
    menu = tab.get_by_label("Group the report by")
    expect(menu.locator("option")).to_have_text(["Nothing", "desk", "language"])
    menu.select_option("desk")
    tab.get_by_role("button", name="Label the file").click()
    html = downloaded(tab, "the report").path().read_text("utf-8")
    assert ("Flagged posts by <bdi>desk" in html, "--by desk" in html) == (True, True)


def test_control_codes_in_names_are_shown_as_text(start_server, open_page, model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model\x1b")
    config = json.loads((folder / "config.json").read_text())
    config["glossary"]["political"]["name"] = "vote\x07\u202e"
    (folder / "config.json").write_text(json.dumps(config))
    with open_page(start_server("serve", "--model", folder)) as tab:
        expect(tab.locator("#title")).to_contain_text(r"model\x1b")
        score(tab, "vote the day")
        expect(tab.locator("#verdict")).to_have_text(r"Flagged for vote\x07\u202e.")
        content = "text,note\x9b\nvote the day,1\n".encode()
        upload(tab, {"name": "a\u202evsc.csv", "mimeType": "text/csv", "buffer": content})
        expect(tab.locator("#file-status")).to_have_text("a_u202evsc.csv is ready to be labelled.")
        expect(tab.get_by_label("Text column").locator("option").last).to_have_text(r"note\x9b")


def test_a_windows_csv_is_read_by_menus_and_comes_back_as_the_command_labels_it(
    tab, model, polar, tmp_path
):
    texts = [f"café {HTML} {row['text']}" for row in posts(20, seed=5)]
    (file := tmp_path / "new.csv").write_bytes(
        "".join(
            f"{text};{n}\n"
            for text, n in [("text", "note"), *zip(texts, ["=1+1"] * 20, strict=True)]
        ).encode("cp1252")
    )
    upload(tab, file)
    expect(tab.get_by_role("alert")).to_have_text(re.compile(r"^new.csv is not in[^-]*UTF-8[^-]*$"))
    tab.get_by_label("Encoding").select_option(label="Western European (Windows-1252)")
    expect(tab.locator("#preview li").first).to_have_text(texts[0])
    expect(tab.locator("#description")).to_contain_text("Read 20 rows from new.csv.")
    expect(tab.get_by_role("alert")).to_have_count(0)
    tab.get_by_role("button", name="Label the file").click()

    flags = "--model", model, "--encoding", "cp1252", "--precision", "fp32"
    expected = list(csv.reader(polar("predict", file, *flags)[1].splitlines(), delimiter=";"))
    table = downloaded(tab, "CSV")
    assert table.suggested_filename == "new-labelled.csv"
    written = table.path().read_text("utf-8")
    assert written.startswith("\ufefftext;note;")
    header, *rows = csv.reader(written[1:].splitlines(), delimiter=";")
    assert {row[1] for row in rows} == {"'=1+1"}
    assert [header, *([text, note[1:], *added] for text, note, *added in rows)] == expected
    with downloaded(tab, "Excel").path().open("rb") as book:
        sheet = CalamineWorkbook.from_filelike(book).get_sheet_by_index(0).to_python()
    assert [row[:2] for row in sheet] == [row[:2] for row in expected]
    assert "20 posts" in downloaded(tab, "the report").path().read_text("utf-8")
    assert "--" not in tab.locator("#file").inner_text()


def test_a_workbooks_sheet_and_column_are_chosen_from_menus(tab, tmp_path):
    with Workbook(file := tmp_path / "two.xlsx") as book:
        for title, header in {"March": ["text", "n"], "<i>April": ["text", "Reply"]}.items():
            sheet = book.add_worksheet(title)
            for row, cells in enumerate([header, [f"a song in {title}", ARABIC]]):
                sheet.write_row(row, 0, cells)
    upload(tab, file)
    expect(tab.get_by_role("alert")).to_have_text(re.compile(r"2 sheets.*Choose a sheet", re.S))
    tab.get_by_label("Sheet").select_option("<i>April")
    expect(tab.locator("#preview li")).to_have_text(["a song in <i>April"])
    tab.get_by_label("Text column").select_option("Reply")
    expect(tab.locator("#preview li")).to_have_text([ARABIC])
    expect(tab.locator("#preview li")).to_have_css("direction", "rtl")
    tab.get_by_label("Sheet").select_option(label="All sheets")
    expect(tab.locator("#preview li")).to_have_text(["a song in March", "a song in <i>April"])


def test_the_page_works_once_the_browser_has_the_api_key(start_server, open_page, model):
    url = start_server("serve", "--model", model, "--api-key", "sesame")
    with open_page(url, http_credentials={"username": "", "password": "sesame"}) as tab:
        score(tab, "pray the day")
        expect(tab.locator("#verdict")).to_have_text("Flagged for religious.")
