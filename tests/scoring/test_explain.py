"""Identified languages, long texts, and the words behind a score."""

import csv
import io
import json

import pytest
from synthetic import write_csv

from modeling_polar import PolarConfig, PolarError
from modeling_polar.inference import detect_language, detected_language_id
from polar_trainer.data.benchmarks import POLAR_LANGUAGES
from polar_trainer.data.languages import aliases, standard_code
from polar_trainer.scoring.explain import Reason, marked, reasons
from polar_trainer.scoring.loader import load_model


@pytest.fixture(scope="module")
def model(model_dir):
    return load_model(model_dir)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("@ann_1 The council meets on Tuesday https://example.org/a", "eng"),
        ("Der Stadtrat trifft sich am Dienstag.", "deu"),
        ("市议会星期二开会。", "zho"),
        ("يجتمع مجلس المدينة يوم الثلاثاء", "arb"),
        ("کونسل کا اجلاس منگل کو ہے اور سب آئیں گے", "urd"),
        ("کونسل دا اجلاس منگل نوں اے تے سارے آؤن گے", "pan"),
        ("council ki meeting mangalvar ko hai aur sab aayenge", "hin"),
        ("Se hai tempo, vieni alla riunione del consiglio.", "ita"),
        ("Le conseil municipal se réunit mardi prochain à la mairie.", "und"),
        ("12:30 !!! 🙂", "und"),
        ("", "und"),
    ],
)
def test_a_language_is_identified_or_left_to_the_pooled_settings(text, code):
    config = PolarConfig(languages=[*POLAR_LANGUAGES], language_aliases=aliases(POLAR_LANGUAGES))
    assert config.language_rows[config.language_id(detect_language(config, text))] == code


def test_a_language_may_be_typed_as_its_name(model):
    typed = "EN", "en-GB", " English", "Deutsch", "Farsi", "esp", "ptbr", "mixed"
    assert [*map(standard_code, typed)] == [*["eng"] * 3, "deu", "fas", "esp", "ptbr", "mixed"]
    assert model.predict("tea", "Hindi")[0]["language"] == "hin"


def test_a_missing_language_is_identified_and_the_command_says_when_it_could_not(
    model, model_dir, polar, tmp_path
):
    texts = ["the song of the town and the rain", "Der Stadtrat trifft sich am Dienstag."]
    assert [result["language"] for result in model.predict(texts)] == ["eng", "und"]
    assert model.predict(texts, "auto") == model.predict(texts, ["eng", "und"])
    file = write_csv(tmp_path / "posts.csv", [{"text": text} for text in texts])
    _, printed, said = polar("predict", file, "--model", model_dir)
    assert [row["pred_language"] for row in csv.DictReader(io.StringIO(printed))] == ["eng", "und"]
    assert "In 1 of 2 rows the language was uncertain" in said

    write_csv(file, [{"id": n, "text": text} for n, text in enumerate([texts[0], " ", ""])])
    code, _, said = polar("predict", file, "--model", model_dir)
    assert code == 0
    assert "uncertain" not in said


def test_a_decisive_word_far_into_a_text_is_found_and_explained(model):
    text = "the day " * 300 + "vote " + "tea road " * 100
    assert model.predict(text)[0]["labels"] == ["political"]
    first = reasons(model, text, "eng", ["political"])["political"][0]
    assert first[:3] == ("vote", 2400, 2404)


def test_a_text_past_the_limit_is_refused_with_its_line(model, model_dir, polar, tmp_path):
    with pytest.raises(PolarError, match="limit is 250,000"):
        model.predict("a" * 250_001)
    file = write_csv(tmp_path / "posts.csv", [{"text": "tea"}, {"text": "a" * 250_001}])
    assert "line 3, has 250,001 characters" in polar("predict", file, "--model", model_dir)[2]


def test_each_label_is_explained_by_its_own_word(polar, model_dir, tmp_path):
    text = "the day, (pray) bus vote!"
    printed = polar("explain", text, "--model", model_dir, "--json")[1]
    why = json.loads(printed)["reasons"]
    assert {label: found[0]["word"] for label, found in why.items()} == {
        "political": "vote",
        "religious": "pray",
    }
    assert "vote" in polar("explain", text, "--model", model_dir)[1].splitlines()[3]
    file = write_csv(tmp_path / "posts.csv", [{"text": text}, {"text": ""}, {"text": "tea"}])
    printed = polar("predict", file, "--model", model_dir, "--explain")[1]
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [row["why_religious"][:4] + row["why_other"] for row in rows] == ["pray", ""]
    assert "predict" in polar("explain", file, "--model", model_dir)[2]


def test_a_long_text_is_shown_around_its_strongest_word():
    found = [Reason("b", 10, 11, 2.0), Reason("a", 0, 1, 1.0)]
    assert marked("a........ b ........", found, 6) == [
        *(("… ", False), (".. ", False), ("b", True), (" .", False), (" …", False))
    ]


def test_latin_letters_get_the_pooled_settings_only_if_they_may_be_hindi_or_urdu():
    text = "yeh log kuch bhi nahi karte"
    for languages, used in (["eng", "hin"], "hin"), (["eng", "hin", "urd"], "und"):
        config = PolarConfig(languages=languages, language_aliases=aliases(languages))
        assert config.language_rows[detected_language_id(config, text)] == used
        assert standard_code(detect_language(config, text)) == "hin"
