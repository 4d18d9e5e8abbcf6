"""Records wherever they stand, the platforms' exports, and records that come back whole."""

import csv
import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import ONE, THREE, TWO, labels_of, opened, texts_of, write

from modeling_polar import PolarError
from modeling_polar.inputs import frame_columns
from polar_trainer.data.date_columns import read_days
from polar_trainer.data.tables import json_values

ISO, X_DATE, SECONDS = "2026-02-03T08:00:00.000Z", "Tue Feb 03 08:00:00 +0000 2026", 1770105600
BIO = "writes about towns and buses"
RECORDS = [{"id": 1, "text": ONE}, {"id": 2, "text": TWO}]


def x_v1(**fields):
    user = {"description": BIO, "lang": "fr", "created_at": "Mon Jan 01 00:00:00 +0000 2018"}
    tags = {"hashtags": [{"text": "town"}]}
    return {
        "id_str": "1",
        "created_at": X_DATE,
        "lang": "de",
        "user": user,
        "entities": tags,
    } | fields


def x_v2(text, **fields):
    return {"id": "1", "text": text, "edit_history_tweet_ids": ["1"], "lang": "de"} | fields


def bluesky(text):
    return {"$type": "app.bsky.feed.post", "text": text, "langs": ["de"], "createdAt": ISO}


def bluesky_view(text):
    return {
        "uri": "at://a/1",
        "author": {"description": BIO},
        "record": bluesky(text),
        "labels": [],
    }


def telegram(text):
    return {
        "id": 1,
        "type": "message",
        "date": ISO[:19],
        "from": "A",
        "text": text,
        "text_entities": [{"type": "plain", "text": BIO}],
    }


def listing(*things):
    children = [{"kind": "t1", "data": thing | {"created_utc": float(SECONDS)}} for thing in things]
    return {"kind": "Listing", "data": {"after": None, "children": children}}


def status(content, **fields):
    known = {"created_at": ISO, "language": "de", "spoiler_text": "", "reblog": None, "text": None}
    return known | {"account": {"acct": "a", "note": BIO}, "content": content} | fields


def comment(**texts):
    return {"snippet": {"authorDisplayName": BIO, "publishedAt": ISO} | texts}


PIECES = [
    "a song ",
    {"type": "text_link", "text": "about", "href": "https://a.example"},
    " the rain",
]
EXPORTS = {
    "X archive/tweets.js": "window.YTD.tweets.part0 = "
    + json.dumps([{"tweet": x_v1(full_text=text)} for text in (ONE, TWO)], indent=2),
    "X v1.jsonl": [
        x_v1(text="the bus…", extended_tweet={"full_text": ONE}),
        x_v1(text="RT @a: a song…", retweeted_status=x_v1(text=TWO)),
    ],
    "X search.json": {"statuses": [x_v1(text=ONE), x_v1(full_text=TWO)], "search_metadata": {}},
    "X pages.jsonl": [
        {"data": [x_v2(ONE, created_at=ISO)], "includes": {"tweets": [x_v2(THREE)]}},
        {"meta": {"result_count": 0}},
        {"data": [x_v2("a song…", created_at=ISO, note_tweet={"text": TWO})]},
    ],
    "X stream.ndjson": [{"data": x_v2(text, created_at=ISO)} for text in (ONE, TWO)],
    "Bluesky feed.json": {
        "feed": [
            {"post": bluesky_view(ONE), "reply": {"parent": bluesky_view(THREE)}},
            {"post": bluesky_view(TWO)},
        ]
    },
    "Bluesky search.json": {"posts": [bluesky_view(ONE), bluesky_view(TWO)]},
    "Bluesky stream.jsonl": [{"commit": {"record": bluesky(text)}} for text in (ONE, TWO)],
    "Telegram chat.json": {"name": BIO, "messages": [telegram(ONE), telegram(PIECES)]},
    "Telegram account.json": {
        "about": BIO,
        "chats": {"list": [{"name": BIO, "messages": [telegram(ONE)]}]},
        "left_chats": {"list": [{"name": BIO, "messages": [telegram(PIECES)]}]},
    },
    "Reddit thread.json": [
        listing({"title": ONE, "selftext": ""}),
        listing({"body": TWO, "body_html": f"<p>{TWO}</p>", "replies": ""}),
    ],
    "Reddit replies.json": listing({"body": ONE, "replies": listing({"body": TWO})}),
    "Mastodon statuses.json": [status(f"<p>{ONE}</p>"), status("", reblog=status(f"<p>{TWO}</p>"))],
    "Mastodon outbox.json": {
        "orderedItems": [
            {"published": ISO, "object": {"content": f"<p>{text}</p>", "contentMap": {"de": text}}}
            for text in (ONE, TWO)
        ]
    },
    "YouTube threads.json": {
        "items": [
            {
                "snippet": {"topLevelComment": comment(textOriginal=ONE, textDisplay="<b>x</b>")},
                "replies": {"comments": [comment(textDisplay=f"<i>{TWO}</i>")]},
            }
        ]
    },
    "YouTube takeout.csv": "Comment ID,Comment create timestamp,Comment text\n"
    f'a,{ISO},"{{""text"":""the bus""}},{{""text"":"" left the town""}}"\n'
    f'b,{ISO},"{{""takeoutSegments"":[{{""text"":""{TWO}""}}]}}"\n',
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_platforms_export_needs_no_flag(name, tmp_path):
    posts = opened(write(tmp_path / name, EXPORTS[name]))
    rows = list(posts.table.rows())
    assert [posts.text(cells) for _, cells in rows] == [ONE, TWO]
    assert f"an export of {name.split()[0]}" in posts.description
    has_language = name.startswith(("X", "Bluesky", "Mastodon statuses"))
    assert {posts.language(cells) for _, cells in rows} == {"deu" if has_language else "auto"}
    days = read_days(posts.table, rows, posts.text_column, None, None)
    assert days.astype(str).tolist() == ["2026-02-03"] * 2


@pytest.mark.parametrize("name", ["X v1.jsonl", "Telegram chat.json", "Reddit replies.json"])
@pytest.mark.parametrize("suffix", [".csv", ".json", ".xlsx", ".parquet"])
def test_what_predict_wrote_has_the_same_texts(name, suffix, polar, model_dir, tmp_path):
    file, out = write(tmp_path / name, EXPORTS[name]), tmp_path / f"out{suffix}"
    assert polar("predict", file, "--model", model_dir, "--out", out)[0] == 0
    assert texts_of(out) == [ONE, TWO]


def test_markup_is_read_as_the_text_that_it_shows(tmp_path):
    html = '<p>tea &amp; <a href="https://a.example"><span>#</span>rain</a><br>bus</p><p>road</p>'
    assert texts_of(write(tmp_path / "m.json", [status(html)])) == ["tea & #rain\nbus\nroad"]
    escaped = listing({"title": "tea &amp;lt; rain", "selftext": "bus &gt; &copy=1"})
    assert texts_of(write(tmp_path / "r.json", escaped)) == ["tea &lt; rain\n\nbus > &copy=1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", RECORDS),
        ("a.json", [ONE, TWO]),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
        ("a.jsonl", json.dumps(RECORDS, indent=2)),
        ("a.json", {"about": BIO, "result": {"rows": RECORDS}, "users": [{"name": "a"}]}),
        ("a.json", {"message": "ok", "data": RECORDS}),
        ("a.jsonl", [{"data": [record], "meta": {}} for record in RECORDS]),
        ("a.jsonl", [{"id": 1, "entry": {"wording": text, "by": "a"}} for text in (ONE, TWO)]),
        ("a.jsonl", [{"body": text, "answers": [{"body": BIO}]} for text in (ONE, TWO)]),
        ("a.json", {"id": [1, 2], "text": [ONE, TWO]}),
        *(
            ("a.json", pd.DataFrame(RECORDS).to_json(orient=o))
            for o in ("columns", "index", "split", "table")
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_records_are_found_wherever_they_stand(name, content, tmp_path):
    assert texts_of(write(tmp_path / name, content)) == [ONE, TWO]


def test_flags_take_dotted_names_and_settle_what_is_ambiguous(tmp_path):
    asked = [{"q": {"text": ONE, "in": "fr"}, "a": {"text": TWO}}]
    file = write(tmp_path / "a.json", {"open": asked, "closed": [{"text": THREE}]})
    with pytest.raises(PolarError, match=r"open, closed.\n.*--text-column open.q.text"):
        texts_of(file)
    assert texts_of(file, text_column="closed.text") == [THREE]
    assert (
        texts_of(file, text_column="open.a.text") == texts_of(file, text_column="a.text") == [TWO]
    )
    posts = opened(file, text_column="q.text", language_column="q.in")
    assert [posts.language(cells) for _, cells in posts.table.rows()] == ["fra"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.jsonl", [{"post": {"text": ONE}}], {"text_column": "post"}, "fields: post.text"),
        ("a.jsonl", [{"text": ONE}, {"text": {"en": TWO}}], {}, "a structure in text"),
        ("a.jsonl", [{"text": [{"id": 1, "text": ONE}], "n": 1}], {}, "a structure in text"),
        ("a.csv", f"text\n\"{{'by': 'a', 'says': '{ONE}'}}\"\n", {}, "a structure in text"),
        (
            "a.jsonl",
            '{"text": "a"}\n{"text": "b", "n": ' + "9" * 5000 + "}",
            {},
            "digits, from line 2",
        ),
        ("a.json", '[\n{"text": "a"},\n{"text": }]', {}, "line 3, is not a JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b\n', {}, "line 2, is not a JSON object"),
        ("a.json", "[" * 100_000, {}, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_named(name, content, options, message, tmp_path):
    with pytest.raises(PolarError, match=message):
        texts_of(write(tmp_path / name, content), **options)


def test_a_frames_structures_are_not_scored_as_their_dumps():
    assert frame_columns({"text": [PIECES], "lang": ["N/A"]}, None, None) == ([TWO], [""])
    with pytest.raises(PolarError, match="holds structures"):
        frame_columns({"text": [{"says": ONE}]}, None, None)


def test_a_document_has_a_limit_and_lines_have_none(tmp_path, monkeypatch):
    monkeypatch.setattr(json_values, "MAX_CHARACTERS", 200)
    assert len(texts_of(write(tmp_path / "a.jsonl", RECORDS * 50))) == 100
    for content in RECORDS * 50, json.dumps(RECORDS * 50):
        with pytest.raises(PolarError, match="past the limit"):
            texts_of(write(tmp_path / "a.json", content))


def test_a_line_that_ends_in_a_no_break_space_is_not_lost(tmp_path):
    lines = f"{json.dumps(RECORDS[0])}\u00a0\n{json.dumps(RECORDS[1])}\n"
    assert texts_of(write(tmp_path / "a.jsonl", lines)) == [ONE, TWO]


def test_an_object_that_is_keyed_by_ids_stays_one_column(tmp_path):
    file = write(tmp_path / "a.jsonl", [{"text": ONE, "seen": {f"u{n}": n}} for n in range(600)])
    assert opened(file).table.columns == ["text", "seen"]


def test_a_parquet_struct_is_read_by_its_fields(tmp_path):
    pq.write_table(pa.Table.from_pylist([{"post": r} for r in RECORDS]), tmp_path / "a.parquet")
    assert texts_of(tmp_path / "a.parquet") == [ONE, TWO]


@pytest.mark.parametrize(
    "fields",
    [
        {"a": 1, "b": 0},
        {"labels": {"a": 1, "b": 0}, "hidden": True},
        {"labels": ["a"]},
        {"coding": {"topics": ["a"]}},
    ],
    ids=str,
)
def test_the_authors_flags_are_no_labels(fields, tmp_path, caplog):
    file = write(tmp_path / "a.jsonl", [{"text": ONE, "user": {"verified": True}} | fields])
    assert labels_of(file) == labels_of(file, expected=["a", "b"]) == [{"a"}]
    assert "user.verified" in caplog.text


def test_a_platforms_flags_are_no_labels(tmp_path):
    file = write(tmp_path / "a.jsonl", [x_v1(text=ONE, truncated=True, retweet_count=1, a=True)])
    assert labels_of(file) == [{"a"}]


def test_a_record_comes_back_whole_and_as_strict_json(polar, model_dir, tmp_path):
    records = [
        {"post": {"text": ONE, "by": {"k\ud83d": "\udc00"}}, "n": 10**30, "empty": {}},
        {"post": {"text": TWO}, "more": [{"a": None}]},
    ]
    file = write(tmp_path / "a.jsonl", [*records, {"post": {"text": THREE, "n": [float("nan")]}}])
    lines = polar("predict", file, "--model", model_dir)[1].splitlines()
    written = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    own = [{k: v for k, v in r.items() if not k.startswith(("pred_", "score_"))} for r in written]
    assert own == [*records, {"post": {"text": THREE, "n": [None]}}]
    polar("predict", file, "--model", model_dir, "--out", tmp_path / "a.csv")
    [first, *_] = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    assert (first["post.text"], first["n"]) == (ONE, str(10**30))
