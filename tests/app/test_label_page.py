"""`polar label`, in a real browser, at a desktop's width and a phone's."""

import csv
import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect
from synthetic import posts, write_csv

HTML = "<img src=x onerror=alert(1)>"
NAME = "<script>alert(1)</script>"
ARABIC = "كل من يصوّت لهذا الحزب خائن وعدو للوطن " * 2
both_widths = pytest.mark.parametrize("width", [1200, 390])


@pytest.fixture
def label(start_server, model_dir, tmp_path):
    def label(*arguments, prefix=""):
        texts = [{"text": f"{prefix}{row['text']}"} for row in posts(120, seed=7)]
        file = write_csv(tmp_path / "posts.csv", texts)
        checked = "--checked", tmp_path / "checked.csv"
        return start_server("label", file, *checked, "--model", model_dir, *arguments)

    return label


def answers(folder, *labels):
    with (folder / "checked.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [
            (row["text"], "".join(row[name] for name in labels)) for row in csv.DictReader(file)
        ]
    return {text: cells for text, cells in rows if cells}


def asked(tab):
    return tab.locator("#label[aria-busy=false] #asked[data-post]").text_content()


def press(tab, *keys):
    """Returns the text that the keys answered, once another is shown."""
    text = asked(tab)
    for key in keys:
        tab.keyboard.press(key)
    expect(tab.locator("#asked")).not_to_have_text(text)
    return text


@both_widths
def test_answers_by_keyboard_are_undone_edited_and_kept_over_a_reload(
    label, open_page, width, tmp_path
):
    url = label("--labels", f"{NAME}=<b>vote</b>", prefix=f"RT @user: {ARABIC}{HTML} ")
    with open_page(url, width) as tab:
        first, second, skipped = press(tab, "y"), press(tab, "n"), press(tab, "s")
        assert answers(tmp_path, NAME) == {first: "1", second: "0"}
        assert HTML in first
        expect(tab.locator("#labels")).to_have_text(f"Does the label {NAME} apply?<b>vote</b>")
        expect(tab.locator("#asked")).to_have_css("direction", "rtl")
        expect(tab.get_by_role("button", name="Undo")).to_be_in_viewport(ratio=1)
        fourth = asked(tab)
        tab.reload()
        assert press(tab, "u") == fourth
        assert press(tab, "u") == skipped
        assert (asked(tab), answers(tmp_path, NAME)) == (second, {first: "1"})
        tab.get_by_role("button", name="Yes").dblclick(delay=60)
        expect(tab.locator("#asked")).to_have_text(skipped)
        assert (asked(tab), answers(tmp_path, NAME)) == (skipped, {first: "1", second: "1"})

        tab.keyboard.press("e")
        expect(tab.locator("#history-list button")).to_contain_text([second, first])
        assert tab.locator("img").count() == 0
        tab.keyboard.press("ArrowDown")
        tab.keyboard.press("Enter")
        expect(tab.locator("#place")).to_contain_text("answered: yes")
        assert press(tab, "0") == first
        assert answers(tmp_path, NAME) == {first: "0", second: "1"}


@both_widths
def test_a_rate_narrows_and_a_second_tab_overwrites_nothing(label, open_page, width, tmp_path):
    labels = "political", "religious"
    with open_page(url := label("--labels", *labels), width) as tab:
        expect(tab.get_by_label("Check a rate")).to_be_checked()
        (other := tab.context.new_page()).goto(url)
        assert asked(other) == asked(tab)
        first = press(tab, "1", "2", "1", "Enter")
        other.keyboard.press("Enter")
        expect(other.get_by_role("alert")).to_contain_text("changed elsewhere")
        expect(other.get_by_role("button", pressed=True)).to_contain_text("religious")
        assert answers(tmp_path, *labels) == {first: "01"}
        press(other, "1", "Enter")
        expect(other.get_by_role("alert")).to_have_count(0)
        assert answers(tmp_path, *labels) == {first: "11"}
        other.close()

        expect(tab.locator("#figures li").first).to_contain_text("political: 100%")
        interval = tab.locator("#figures .bar span").first
        before = interval.bounding_box()["width"]
        for _ in range(5):
            press(tab, "Enter")
        expect(tab.locator("#counts")).to_have_text("6 answered, 6 of them drawn at random.")
        expect(tab.locator("#figures li").first).to_contain_text("17% (95% interval")
        assert interval.bounding_box()["width"] < 0.8 * before


def test_an_answer_that_is_not_saved_says_so_and_its_post_stays(label, open_page, start_server):
    with open_page(url := label("--labels", "political")) as tab:
        text = asked(tab)
        start_server.stop(url)
        tab.keyboard.press("y")
        expect(tab.get_by_role("alert")).to_contain_text("That was not saved.")
        assert asked(tab) == text


def save_held_during(tab, *keys):
    """The route of the first save that these keys cause. It waits until they are all pressed."""
    held = []
    tab.route("**/answers", lambda route: held.append(route), times=1)
    for key in keys:
        tab.keyboard.press(key)
    for _ in range(600):
        if held:
            return held[0]
        tab.wait_for_timeout(50)
    raise AssertionError("The page saved nothing.")


def test_keys_that_are_pressed_during_a_save_are_used_in_order(label, open_page, tmp_path):
    with open_page(label("--labels", "political", "religious")) as tab:
        asked(tab)
        save_held_during(tab, "1", "Enter", "2", "Enter", "1", "2", "Enter").continue_()
        expect(tab.locator("#counts")).to_contain_text("3 answered")
        tab.keyboard.press("e")
        latest_first = [
            "answered: political, religious",
            "answered: religious",
            "answered: political",
        ]
        expect(tab.locator("#history-list button")).to_contain_text(latest_first)
        tab.get_by_role("button", name="Close").click()

        text = asked(tab)
        save_held_during(tab, "Enter", "1", "Enter").abort()
        expect(tab.get_by_role("alert")).to_contain_text(re.compile("not saved.*not used", re.S))
        assert (asked(tab), len(answers(tmp_path, "political"))) == (text, 3)


@both_widths
def test_an_older_copy_is_merged_and_a_dispute_is_settled(label, open_page, width, tmp_path):
    with open_page(label("--labels", "political"), width) as tab:
        first = press(tab, "y")
        with (checked := tmp_path / "checked.csv").open(encoding="utf-8-sig", newline="") as file:
            older = list(csv.DictReader(file))
        second, third = press(tab, "n"), press(tab, "y")
        edits = {first: "0", third: "0"}
        write_csv(checked, [row | {"political": edits.get(row["text"], "")} for row in older])
        note = tab.locator("#label-notes li").first
        expect(note).to_contain_text(re.compile("older copy.*2 posts.*changed there.*2 posts"))
        expect(note).to_be_in_viewport()
        fourth = press(tab, "n")
        expect(tab.locator("#dispute")).to_contain_text("both 1 and 0 for political")
        assert press(tab, "y") == third
        expect(tab.locator("#dispute")).to_be_hidden()
        assert answers(tmp_path, "political") == {first: "0", second: "0", third: "1", fourth: "0"}


def test_a_new_tab_and_a_restart_keep_the_purpose(label, open_page, start_server):
    with open_page(url := label("--labels", "ballot=vote", "--for", "training")) as tab:
        press(tab, "y")
        tab.get_by_label("Check a rate").check()
        press(tab, "n")
    with open_page(url) as tab:
        expect(tab.get_by_label("Check a rate")).to_be_checked()
    start_server.stop(url)
    with open_page(label()) as tab:
        expect(tab.get_by_label("Check a rate")).to_be_checked()


def test_control_codes_in_names_are_shown_as_text(label, open_page, tmp_path):
    checked = "--checked", tmp_path / "a\u202evsc.csv"
    with open_page(label("--labels", "bell\x07=\x1b[31m", *checked)) as tab:
        press(tab, "y")
        expect(tab.locator("#labels")).to_have_text(r"Does the label bell\x07 apply?\x1b[31m")
        expect(tab.locator("#title")).to_have_text(r"a\u202evsc.csv")
        expect(tab.locator("#saved")).to_contain_text(r"Saved in a\u202evsc.csv.")


@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_is_none_is_refused(number, label, tmp_path):
    routes = f"{label('--labels', 'political')}/page/labelling"
    post = httpx.get(f"{routes}/next?purpose=estimate").json()["post"]
    change = {"name": httpx.get(routes).json()["name"], "id": post["id"], "before": post["answer"]}
    for field in "answer", "before", "id":
        value = "NUMBER" if field == "id" else {"values": ["NUMBER"]}
        body = json.dumps(change | {"answer": {"values": [1]}} | {field: value})
        body, headers = body.replace('"NUMBER"', number), {"Content-Type": "application/json"}
        assert httpx.post(f"{routes}/answers", content=body, headers=headers).status_code == 422
    assert answers(tmp_path, "political") == {}


def test_buttons_train_a_model_and_write_a_report_which_outlast_a_restart(
    label, open_page, start_server, polar, tmp_path
):
    with open_page(url := label("--labels", "ballot=vote")) as tab:
        tab.get_by_role("button", name="Train the model").click()
        expect(tab.locator("#train-outcome")).to_have_text("There are no answers yet.")
        with httpx.Client(base_url=f"{url}/page/labelling") as client:
            name = client.get(f"{url}/page/labelling").json()["name"]
            for purpose in ["training"] * 30 + ["estimate"] * 30:
                while not (post := client.get(f"/next?purpose={purpose}").json()["post"]):
                    pass
                answer = {"values": [int("vote" in post["text"])]}
                change = {"name": name, "id": post["id"], "before": post["answer"]}
                assert client.post("/answers", json=change | {"answer": answer}).json()["is_saved"]
        expect(tab.locator("#figures li")).to_contain_text("random")
        tab.get_by_role("button", name="Train the model").click()
        expect(tab.locator("#train-outcome")).to_contain_text("The model is in")
        tab.get_by_role("button", name="Write the report").click()
        with tab.context.expect_page() as report:
            tab.get_by_role("link", name="Open the report").click()
        expect(report.value.locator("body")).to_contain_text(
            re.compile(r"An estimated \d+%.*ballot")
        )
        tab.get_by_role("tab", name="A post").click()
        tab.locator("#text").fill("the vote a day town")
        tab.get_by_role("button", name="Score").click()
        expect(tab.locator("#verdict")).to_have_text("Flagged for ballot.")
    start_server.stop(url)
    with open_page(url := label()) as tab:
        expect(tab.locator("#train-outcome")).to_contain_text("The model is in")
        expect(tab.get_by_role("link", name="Open the report")).to_be_visible()
        tab.get_by_role("button", name="Write the report").click()
        expect(tab.locator("#report-outcome")).to_contain_text("The report is in")
    assert "the model checked-model" in (tmp_path / "checked-report.html").read_text()
    start_server.stop(url)
    with open_page(label("--model", tmp_path / "checked-model")) as tab:
        tab.get_by_role("button", name="Train the model").click()
        expect(tab.locator("#train-outcome")).to_contain_text("checked-model-2, and")
    file, checked, model = (tmp_path / n for n in ("posts.csv", "checked.csv", "checked-model"))
    assert polar("predict", file, "--model", model)[0] == 0
    assert polar("train", checked, "--out", tmp_path / "again")[0] == 0
    for purpose in "training", "estimate":
        more = "--for", purpose, "--size", 5, "--out", tmp_path / f"{purpose}.csv"
        assert polar("sample", file, "--checked", checked, "--model", model, *more)[0] == 0


def test_another_sites_page_reads_no_post_and_writes_no_answer(label, browser, tmp_path):
    url = label("--labels", "political")
    routes = f"{url}/page/labelling"
    post = httpx.get(f"{routes}/next?purpose=estimate").json()["post"]
    change = {"name": httpx.get(routes).json()["name"], "id": post["id"], "before": post["answer"]}
    change["answer"] = {"values": [1]}
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f'<iframe src="{url}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_page() as tab:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        for host in "localhost", "127.0.0.1":
            tab.goto(f"http://{host}:{other.server_port}")
            assert tab.frames[1].locator("#asked").count() == 0
            assert tab.evaluate(OTHER_SITE, [routes, change]) == ["refused", "refused", "opaque"]
        other.shutdown()
    # What a browser sends once that site has pointed its own name at this computer.
    rebound = {"Host": "other.test", "Origin": "http://other.test", "Sec-Fetch-Site": "same-origin"}
    assert httpx.get(f"{routes}/next?purpose=estimate", headers=rebound).status_code == 403
    assert httpx.post(f"{routes}/answers", json=change, headers=rebound).status_code == 403
    assert answers(tmp_path, "political") == {}
    assert httpx.post(f"{routes}/answers", json=change).json()["is_saved"]


OTHER_SITE = """([routes, change]) => {
  const post = { method: "POST", body: new Blob([JSON.stringify(change)]) };
  return Promise.all([
    fetch(`${routes}/next?purpose=estimate`),
    fetch(`${routes}/answers`, { ...post, headers: { "Content-Type": "application/json" } }),
    fetch(`${routes}/answers`, { ...post, mode: "no-cors" }),
  ].map((sent) => sent.then((response) => response.type, () => "refused")));
}"""
