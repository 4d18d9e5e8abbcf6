"""A post is what its author wrote, in every form of each platform's export."""

import csv
import io
import json

import pytest
from exports import ONE, THREE, TWO, opened, texts_of, write
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from modeling_polar import PolarError
from polar_trainer.data.date_columns import read_days

SECONDS, DAY, X_DATE = 1771056000, "2026-02-14", "Sat Feb 14 08:00:00 +0000 2026"
BIO, AUTHOR = "writes about towns and buses", "someone"


def as_csv(*rows):
    csv.writer(file := io.StringIO()).writerows(rows)
    return file.getvalue()


def as_bytes(text):
    return text.encode().decode("latin-1")


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def collected(records):
    browser = "A Browser 1.0 on some computer"
    wrapper = {"item_id": "1", "source_platform": "a.example", "user_agent": browser}
    return [wrapper | {"data": record} for record in records]


def x_page(texts):
    own = {"text": "RT @a: the…", "author_id": AUTHOR, "created_at": DAY, "lang": "en"}
    return {
        "data": [
            own | {"id": "1", "referenced_tweets": [{"type": "retweeted", "id": str(n)}]}
            for n in range(len(texts))
        ],
        "includes": {"tweets": [{"id": str(n), "text": escaped(t)} for n, t in enumerate(texts)]},
    }


def x_site(text):
    repost = {"result": {"legacy": {"full_text": escaped(text)}}}
    return {
        "rest_id": "1",
        "core": {
            "user_results": {"result": {"legacy": {"screen_name": AUTHOR, "description": BIO}}}
        },
        "legacy": {
            "full_text": "RT @a: …",
            "created_at": X_DATE,
            "retweeted_status_result": repost,
        },
    }


def facebook(data):
    return {"timestamp": SECONDS, "title": "Someone wrote on a page.", "data": [{"n": 1}, data]}


def chat(start):
    notice = f'{start}{AUTHOR} changed the name to "tea: at four"\n'
    return lambda texts: notice + "".join(f"{start}{AUTHOR}: {text}\n" for text in texts)


def qualtrics(texts, import_ids=True):
    return [
        ["StartDate", "Finished", "ResponseId", "Q4"],
        ["Start Date", "Finished", "Response ID", "What did you see on your way here?"],
        *[['{"ImportId":"startDate"}', '{"ImportId":"finished"}', "", ""]] * import_ids,
        *([f"{DAY} 08:00:00", "1", "R_abc", text] for text in texts),
    ]


# By the platform's name, a file's name, and whether the author is in it.
FORMS = {
    "X page by.json": x_page,
    "X site by.ndjson": lambda texts: collected(map(x_site, texts)),
    "Meta posts.json": lambda texts: [facebook({"post": as_bytes(text)}) for text in texts],
    "Meta comments by.json": lambda texts: {
        "group_comments_v2": [
            facebook({"comment": {"comment": as_bytes(text), "author": AUTHOR}}) for text in texts
        ]
    },
    "Meta messages by.json": lambda texts: {
        "participants": [{"name": AUTHOR}],
        "title": BIO,
        "messages": [
            {"sender_name": AUTHOR, "timestamp_ms": 1000 * SECONDS, "content": as_bytes(text)}
            for text in texts
        ],
    },
    "Meta pictures.json": lambda texts: [
        {"media": [{"uri": "a.jpg", "creation_timestamp": SECONDS, "title": as_bytes(text)}]}
        for text in texts
    ],
    "Meta reels.json": lambda texts: {
        "comments_reels_comments": [
            {"string_map_data": {"Comment": {"value": as_bytes(t)}, "Time": {"timestamp": SECONDS}}}
            for t in texts
        ]
    },
    "Instagram site by.ndjson": lambda texts: collected(
        {"caption": {"text": t}, "taken_at": SECONDS, "user": {"username": AUTHOR}} for t in texts
    ),
    "Instagram graph by.ndjson": lambda texts: collected(
        {
            "shortcode": "a",
            "taken_at_timestamp": SECONDS,
            "owner": {"username": AUTHOR},
            "edge_media_to_caption": {"edges": [{"node": {"text": text}}]},
        }
        for text in texts
    ),
    "TikTok site by.ndjson": lambda texts: collected(
        {"desc": text, "createTime": SECONDS, "author": {"uniqueId": AUTHOR, "signature": BIO}}
        for text in texts
    ),
    "TikTok research by.json": lambda texts: {
        "data": {
            "videos": [
                {"video_description": text, "create_time": SECONDS, "username": AUTHOR}
                for text in texts
            ]
        }
    },
    "TikTok download.json": lambda texts: {
        "Profile": {"bioDescription": BIO},
        "Comment": {
            "Comments": {
                "CommentsList": [{"date": DAY, "comment": t, "photo": "", "url": ""} for t in texts]
            }
        },
    },
    "Reddit dump by.jsonl": lambda texts: [
        {"author": AUTHOR, "created_utc": SECONDS, "body": escaped(f"> {BIO}\n\n{text}")}
        for text in texts
    ],
    "Reddit threads.csv": lambda texts: as_csv(
        ["timestamp", "title", "text", "subreddit"],
        *([SECONDS, t, "[removed]", "a"] for t in texts),
    ),
    "Telegram chat by.json": lambda texts: {
        "messages": [
            {"type": "message", "date": DAY, "from": AUTHOR}
            | {"text": [{"type": "blockquote", "text": BIO}, text]}
            for text in texts
        ]
    },
    "Bluesky search by.json": lambda texts: {
        "posts": [
            {"uri": "a", "author": {"handle": AUTHOR}, "record": {"text": text, "createdAt": DAY}}
            for text in texts
        ]
    },
    "Mastodon statuses by.json": lambda texts: [
        {"created_at": DAY, "account": {"acct": AUTHOR}}
        | {"content": f"<blockquote><p>{BIO}</p></blockquote><p>{escaped(text)}</p>"}
        for text in texts
    ],
    "YouTube comments by.json": lambda texts: {
        "items": [
            {"snippet": {"textOriginal": text, "publishedAt": DAY, "authorDisplayName": AUTHOR}}
            for text in texts
        ]
    },
    "WhatsApp Britain by.txt": chat("14/02/2026, 08:00 - "),
    "WhatsApp America by.txt": chat("2/14/26, 8:00\u202fAM - "),
    "WhatsApp Germany by.txt": chat("[14.02.26, 08:00:00] "),
    "WhatsApp Mexico by.txt": chat("[14/2/26 8:00:00 a.\xa0m.] "),
    "WhatsApp Korea by.txt": chat("2026. 2. 14. 오전 8:00 - "),
    "WhatsApp Egypt by.txt": chat("١٤\u200f/٢\u200f/٢٠٢٦، ٨:٠٠ ص - "),
    "Qualtrics answers.csv": lambda texts: as_csv(*qualtrics(texts)),
    "Qualtrics answers.json": lambda texts: {
        "responses": [
            {"responseId": "R_a", "values": {"recordedDate": DAY, "QID4_TEXT": t}} for t in texts
        ]
    },
    "SurveyMonkey answers.csv": lambda texts: as_csv(
        ["Respondent ID", "Collector ID", "End Date", "How did you come?", "", "What did you see?"],
        ["", "", "", "Bus", "Bicycle", "Open-Ended Response"],
        *([7, 8, "02/14/2026 08:00:00 AM", "Bus", "", text] for text in texts),
    ),
}
WORDS = [
    "road",
    "Bäckerei",
    "شارع",
    "גשם",
    "चाय",
    "雨",
    "🙂",
    "👩‍🌾",
    "a,b",
    '"a',
    "<b>",
    "&",
    "x:",
]
LINES = st.lists(st.sampled_from(WORDS), max_size=4).map(lambda words: " ".join([ONE, *words]))
POSTS = st.lists(
    st.lists(LINES, min_size=1, max_size=3).map("\n".join), min_size=2, max_size=4, unique=True
)


@pytest.mark.parametrize("name", FORMS)
def test_an_export_gives_its_posts_with_their_authors_and_dates(name, tmp_path):
    posts = opened(write(tmp_path / name, FORMS[name]([ONE, TWO])))
    rows = list(posts.table.rows())
    assert [posts.text(cells) for _, cells in rows] == [ONE, TWO]
    assert f"an export of {name.split()[0]}" in posts.description
    assert {posts.text.author(cells) for _, cells in rows} == {AUTHOR * (" by." in name)}
    assert {*read_days(posts.table, rows, posts.text_column, None, None).astype(str)} == {DAY}


@settings(max_examples=8)
@given(POSTS)
def test_any_posts_come_back_from_every_form(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("forms")
    for name, form in FORMS.items():
        assert texts_of(write(folder / name, form(texts))) == texts, name


@pytest.mark.parametrize(
    "name",
    ["X page by.json", "Meta posts.json", "WhatsApp Germany by.txt", "Qualtrics answers.csv"],
)
@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_what_predict_wrote_has_the_same_posts(name, suffix, polar, model_dir, tmp_path):
    file, out = write(tmp_path / name, FORMS[name]([f"{ONE} ä", TWO])), tmp_path / f"out{suffix}"
    assert polar("predict", file, "--model", model_dir, "--out", out)[0] == 0
    assert texts_of(out) == [f"{ONE} ä", TWO]


def test_a_quoting_post_keeps_its_own_text_and_a_cut_repost_is_counted(tmp_path):
    page = x_page([ONE, TWO])
    page["data"][0] |= {"text": THREE, "referenced_tweets": [{"type": "quoted", "id": "0"}]}
    page["includes"]["tweets"].pop()
    posts = opened(file := write(tmp_path / "a.json", page))
    assert texts_of(file) == [THREE, "RT @a: the…"]
    assert "with no full text in the file: 1." in posts.description


def test_an_unknown_file_of_metas_is_decoded_and_its_archive_gives_only_posts(tmp_path):
    events = {"your_events_v2": [{"about": as_bytes(f"{text} é")} for text in (ONE, TWO)]}
    file = write(tmp_path / "all/your_facebook_activity/events/your_events.json", events)
    assert texts_of(file) == [f"{ONE} é", f"{TWO} é"]
    write(file.parents[1] / "posts/your_posts_1.json", FORMS["Meta posts.json"]([THREE]))
    assert texts_of(tmp_path / "all") == [THREE]


def test_removed_posts_lower_no_rate(polar, model_dir, tmp_path):
    bodies = [
        "vote the day",
        "[deleted]",
        "[ Removed by Reddit ]",
        "&gt; only a quotation",
        ">!tea!<",
    ]
    file = write(tmp_path / "a.jsonl", [{"body": body, "subreddit": "a"} for body in bodies])
    assert texts_of(file) == ["vote the day", "", "", "", ">!tea!<"]
    flags = "--model", model_dir, "--examples", 0, "--out", tmp_path / "a.html"
    said = polar("report", file, *flags)[2]
    assert "are no posts: 3." in said
    assert "2 posts" in (tmp_path / "a.html").read_text("utf-8")


def test_a_chats_media_and_deleted_messages_are_no_posts(tmp_path):
    entries = [
        *("\u200eimage omitted", "<Medien ausgeschlossen>", "This message was deleted"),
        *("IMG-1.jpg (file attached)", f"IMG-2.jpg (Datei angehängt)\n{ONE}"),
        *(f"{TWO} <This message was edited>", f"{THREE} \u200e<attached: 1.jpg>"),
    ]
    file = write(tmp_path / "a.txt", FORMS["WhatsApp Germany by.txt"](entries))
    assert texts_of(file) == [ONE, TWO, THREE]
    assert "Left out: 5 notices" in opened(file).description


def test_a_title_stands_in_for_an_empty_text_and_other_prose_is_spoken_of(tmp_path):
    titled = write(tmp_path / "a.csv", f"Title,body\n{BIO},{ONE}\n{TWO},\n")
    assert texts_of(titled) == [ONE, TWO]
    other = write(tmp_path / "b.csv", f"summary,text\n{BIO},{ONE}\n{TWO},\n")
    assert "with prose in summary, which is not read: 1." in opened(other).description


def test_a_surveys_workbook_has_one_extra_row_and_a_question_may_name_a_column(tmp_path):
    with Workbook(file := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(qualtrics([ONE, TWO], import_ids=False)):
            sheet.write_row(number, 0, row)
    form = as_csv(["Timestamp", "Tell us what you saw today."], [DAY, ONE], [DAY, TWO])
    assert texts_of(file) == texts_of(write(tmp_path / "a.csv", form)) == [ONE, TWO]


@pytest.mark.parametrize("first", ["Good evening", "Thanks!", "so true,a", "so true,1"])
def test_a_short_first_post_is_not_taken_for_a_header(first, tmp_path):
    rest = "".join(f"{text}{first[7:] * (',' in first)}\n" for text in (ONE, TWO))
    with pytest.raises(PolarError, match="seems to have no header"):
        texts_of(write(tmp_path / "a.csv", f"{first}\n{rest}"))


def test_what_is_the_same_in_every_row_is_no_text(tmp_path):
    records = [json.dumps({"tool": BIO, "wording": text}) for text in (ONE, TWO)]
    assert texts_of(write(tmp_path / "a.jsonl", "\n".join(records))) == [ONE, TWO]


def test_qualtrics_header_rows_are_known_without_its_own_columns(tmp_path):
    assert texts_of(write(tmp_path / "a.csv", as_csv(*(r[1::2] for r in qualtrics([ONE]))))) == [
        ONE
    ]


def test_a_table_that_was_sent_in_a_chat_does_not_take_its_place(tmp_path):
    write(tmp_path / "chat/_chat.txt", FORMS["WhatsApp Germany by.txt"]([ONE]))
    write(tmp_path / "chat/00000012-list.csv", f"text\n{TWO}\n")
    assert texts_of(tmp_path / "chat") == [ONE]


def test_the_description_names_the_authors_column_that_was_asked_for(tmp_path):
    file = write(tmp_path / "a.csv", f"text,author,team\n{ONE},ana,red\n")
    assert "Author: team." in opened(file, author_column="team").description


def test_quotations_are_counted_among_the_files_of_several_platforms(tmp_path):
    for name in "Reddit dump by.jsonl", "Meta posts.json":
        write(tmp_path / name, FORMS[name]([ONE, TWO]))
    assert "as not the author's words: 2." in opened(tmp_path).description
