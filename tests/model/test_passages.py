"""A long text is scored in passages of a post's size."""

import csv
import io
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import FILLERS, TEXTS, posts, scores, write_csv

from modeling_polar.inference import passages
from polar_trainer import load_model

CALM, HOSTILE = "the bus the rain the road. ", "the vote the day. "


@pytest.fixture(scope="module")
def model(model_dir):
    model = load_model(model_dir)
    model.config.passage_tokens = 12
    return model


def pieces(model, text):
    return [text[start:end] for start, end, _ in passages(model, [text])[0]]


def test_a_post_is_read_whole_and_a_longer_text_is_cut_at_its_sentences(model):
    assert pieces(model, CALM * 6) == [CALM * 6]  # 42 tokens
    assert pieces(model, CALM * 7) == [CALM] * 7
    assert pieces(model, "the bus. " * 17) == ["the bus. " * 4] * 4 + ["the bus. "]
    for end in "。", "। ", "؟ ", "\n", '!" ', "။", "።":
        sentence = f"{'tea ' * 9}{end}"
        assert pieces(model, sentence * 6) == [sentence] * 6


def test_a_paragraph_is_read_whole_and_apart_unless_it_is_longer_than_a_post(model):
    short, post = "the bus. ", CALM * 5
    lines = [f"{short}\n", f"{post}\r\n\r\n", f"{short}\n", f"{post}\n"]
    assert pieces(model, "".join(lines)) == lines
    assert pieces(model, f"{short}\n{CALM * 7}\n{short}") == [
        f"{short}\n",
        *[CALM] * 6,
        f"{CALM}\n",
        short,
    ]


def test_a_title_is_read_with_its_paragraph(model):
    assert pieces(model, f"tea\n{CALM * 5}\n" * 2) == [f"tea\n{CALM * 5}\n"] * 2


@given(
    st.lists(
        st.sampled_from([*FILLERS, " ", " ", ". ", "\n", "雨", "\ud83d", "," * 40]), max_size=300
    )
)
def test_passages_cover_the_text_and_each_fits(model, parts):
    [found] = passages(model, [text := "".join(parts)])
    assert (found[0].start, found[-1].end) == (0, len(text))
    assert all(one.end == other.start for one, other in pairwise(found))
    lengths = [
        len(model.tokenizer.tokenize(p.read.encode(errors="replace").decode())) for p in found
    ]
    opens = [True, *("\n" in text[a:b][len(text[a:b].rstrip()) :] for a, b, _ in found[:-1]), True]
    for length, (opened, closed) in zip(lengths, pairwise(opens), strict=True):
        assert length <= (48 if opened and closed else 12)  # only a whole paragraph may be longer


def test_a_sentence_that_is_too_long_is_cut_between_words(model):
    assert {word for piece in pieces(model, "town rain " * 90) for word in piece.split()} == {
        "town",
        "rain",
    }


def test_the_odds_of_a_text_are_a_power_mean_of_its_passages(model):
    text = CALM * 10 + HOSTILE + CALM * 10
    each = scores(model, pieces(model, text)).astype(float)
    odds = ((each / (1 - each)) ** 2).mean(axis=0) ** (1 / 2)
    assert scores(model, [text])[0] == pytest.approx(odds / (1 + odds), abs=1e-4)
    assert model.predict(text, "eng")[0]["labels"] == ["political"]


def test_paragraphs_are_joined_by_a_higher_power_than_their_passages(model):
    lines = [CALM * 10 + HOSTILE, CALM, CALM * 3, HOSTILE]
    each = scores(model, lines).astype(float)
    odds = ((each / (1 - each)) ** 4).mean(axis=0) ** (1 / 4)
    assert scores(model, ["\n\n".join(lines)])[0] == pytest.approx(odds / (1 + odds), abs=1e-4)


def test_length_alone_raises_no_score(model):
    calm = [text for text in TEXTS if set(text.split()) <= set(FILLERS)]
    joined = ". ".join(calm * 20)
    assert (scores(model, [joined]) < scores(model, pieces(model, joined)).max(axis=0)).all()
    assert scores(model, [CALM * 200]) == pytest.approx(scores(model, [CALM]), abs=1e-5)


def test_predict_gives_a_row_for_each_passage(polar, model_dir, tmp_path):
    assert load_model(model_dir).config.passage_tokens == 32
    texts = [CALM * 8 + "the vote" + " the day" * 3, "", "pray the day"]
    file = write_csv(
        tmp_path / "articles.csv",
        [{"outlet": n, "text": t} for n, t in zip("abc", texts, strict=True)],
    )
    _, printed, _ = polar("predict", file, "--model", model_dir, "--passages", "--language", "eng")
    rows = list(csv.DictReader(io.StringIO(printed)))
    names = "outlet", "document", "passage", "pred_political", "pred_religious"
    assert ["".join(row[name] for name in names) for row in rows] == [
        "a1100",
        "a1200",
        "a1310",
        "b2100",
        "c3101",
    ]
    assert " ".join(row["text"] for row in rows[:3]) == texts[0].strip()

    assert (
        polar(
            "predict",
            file,
            "--model",
            model_dir,
            "--passages",
            "--out",
            out := tmp_path / "a.parquet",
        )[0]
        == 0
    )
    assert pd.read_parquet(out)["passage"].tolist() == [1, 2, 3, 1, 1]
    clash = write_csv(tmp_path / "clash.csv", [{"document": 1, "text": CALM}])
    code, _, said = polar("predict", clash, "--model", model_dir, "--passages")
    assert code == 2 and "already has a column document" in said


def test_a_report_on_passages_counts_their_documents(polar, model_dir, tmp_path):
    texts = [". ".join(row["text"] for row in posts(12, seed)) for seed in range(9)]
    file = write_csv(
        tmp_path / "articles.csv", [{"text": t, "outlet": "ab"[len(t) % 2]} for t in texts]
    )
    scored, report, model = tmp_path / "a.csv", tmp_path / "a.html", ("--model", model_dir)
    assert polar("predict", file, *model, "--passages", "--out", scored)[0] == 0
    assert len(pd.read_csv(scored)) > 3 * len(texts)
    assert polar("report", scored, *model, "--by", "outlet", "--out", report)[0] == 0
    assert "9 documents" in report.read_text()
