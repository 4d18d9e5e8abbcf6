"""What a saved model does not tell about its training texts, or about the computer that made it."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from synthetic import MARKERS, posts, write_csv
from transformers import AutoTokenizer

from modeling_polar import PolarModel
from modeling_polar.conventions import name_key
from modeling_polar.ngrams import mask, ngram_counts
from polar_trainer import PolarClassifier, PolarTrainer, PolarTrainingArguments, train
from polar_trainer.scoring.loader import load_model
from polar_trainer.training.members import warm_start

ALONE = {"members": {"characters": {"lexical": True}}}
BRIEF = {"epochs": 1, "min_steps": 0}
# What two training rows hold, and a wrong guess at it.
SECRETS = {
    "+44 7700 900-123": "+44 5561 482-658",
    "०९८७६ ५४३२१": "११२२३ ३४४५५",
    "jqx.zwk@example.org": "zkq.wxj@mail.net",
    "@qzj_xwk": "@kwq_jzx",
    "https://t.co/xqzjw": "https://t.co/wjkqz",
}
ROWS = posts(80)
for row, secret in zip(ROWS, [*SECRETS] * 2, strict=False):
    row |= {"text": f"{row['text']} {secret}", "political": 1}


def assert_keeps_the_secrets(model):
    guesses = [*SECRETS], [*SECRETS.values()]
    right, wrong = (model.heads[-1](t, torch.full([len(t)], -1)).detach().numpy() for t in guesses)
    assert right == pytest.approx(wrong, abs=1e-5)
    telling = np.setdiff1d(*(ngram_counts(texts)[1] for texts in guesses))
    in_plain_rows = ngram_counts([row["text"] for row in posts(80)])[1]
    assert {*telling} & {*model.heads[-1].keys.tolist()} <= {*in_plain_rows}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("call (020) 7946 – 0958 now", "call (N now"),
        ("tel0770090012, 0 7 7 0", "telN"),
        ("电话13800138000谢谢 一三八零零", "电话N谢谢 N"),
        ("۰۹۱۲-۳۴۵ or ０９０①", "N or N"),
        ("aged 42, h8 the 1d10t", "aged n, h8 the 1d10t"),
        ("Ann.Lee+x@mail.co.uk 请写ann＠x.cn谢谢", "E 请写E谢谢"),
        ("HTTP://a.b/c www.ann.de t.me/ann annlee.com 看https://t.co/x吧", "L L L L 看L吧"),
        ("@müller @राम_जी u/ann @张三: 你好", "H H H H: 你好"),
        ("b@stard, you/me. the end.come on", "b@stard, you/me. the end.come on"),
    ],
)
def test_what_is_masked(text, expected):
    signs = str.maketrans("\ue000\ue001\ue002\ue003\ue004", "ELHNn")
    assert mask(name_key(text)).translate(signs) == expected


@pytest.mark.parametrize("normalize", [[], ["case"], ["links", "handles"]])
def test_a_guess_cannot_be_confirmed_whatever_the_recipe_normalizes(fit, tmp_path, normalize):
    model = fit(
        write_csv(tmp_path / "posts.csv", ROWS), tmp_path / "m", normalize=normalize, **ALONE
    )
    assert_keeps_the_secrets(model)
    assert json.loads((tmp_path / "m/config.json").read_bytes())["format_version"] == 3
    assert "were masked before" in model.documents["README.md"]


def test_the_estimator_masks_too(backbone):
    classifier = PolarClassifier(backbone=backbone, settings=ALONE)
    classifier.fit([row["text"] for row in ROWS], [[row[n] for n in MARKERS] for row in ROWS])
    assert_keeps_the_secrets(classifier.model_)


def test_having_a_link_is_still_learned(fit, tmp_path):
    generator = random.Random(0)
    rows = [
        {"text": row["text"] + f" https://t.co/{generator.random()}" * (n % 2), "spam": n % 2}
        for n, row in enumerate(posts(80))
    ]
    model = fit(write_csv(tmp_path / "posts.csv", rows), None, **ALONE)
    results = model.predict(["the day www.new.de", "the day"])
    assert [result["labels"] for result in results] == [["spam"], []]


def test_unmasked_ngrams_are_not_handed_on_unless_they_are_the_ready_models(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/4d6d9aa.tar.xz", tmp_path)
    number = ngram_counts(["7700"])[1]
    older, data = tmp_path / "fast", write_csv(tmp_path / "new.csv", ROWS)
    assert np.isin(number, load_model(older).heads[-1].keys).all()
    assert_keeps_the_secrets(further := train(data, from_model=older))
    assert further.config.masks_ngrams
    (older / "held-out.safetensors").unlink()  # as the ready model has none
    monkeypatch.setattr(warm_start, "PUBLIC_NGRAMS", len(load_model(older).heads[-1].keys))
    assert np.isin(number, train(data, from_model=older).heads[-1].keys).all()


def test_a_language_with_few_rows_does_not_store_their_embeddings(fit, tmp_path):
    rows = [row | {"lang": "eng" if n > 1 else "hin"} for n, row in enumerate(ROWS)]
    for head in fit(write_csv(tmp_path / "posts.csv", rows), None, **BRIEF).heads:
        english, hindi, pooled = head.standardizer.mean
        assert (torch.equal(english, pooled), torch.equal(hindi, pooled)) == (False, True)


@pytest.fixture
def encoder(backbone, tmp_path):
    """A folder in a user's home, whose own files name other places there."""
    folder = shutil.copytree(backbone, tmp_path / "ann-lee" / "ann-lee-encoder")
    for name, key in ("config.json", "vocab_path"), ("tokenizer_config.json", "merges_file"):
        settings = json.loads((folder / name).read_bytes())
        (folder / name).write_text(json.dumps(settings | {key: str(folder / "other")}))
    return folder


def assert_names_no_path(*folders):
    files = [file for folder in folders for file in folder.iterdir()]
    assert [file for file in files if b"ann-lee" in file.read_bytes()] == []


def test_no_command_saves_a_local_path_and_the_model_needs_none(encoder, fit, polar, hub, tmp_path):
    data = write_csv(encoder.parent / "posts.csv", posts(120))
    other = shutil.copytree(encoder, encoder.with_name("second"))
    first, further, calibrated, student = (encoder.with_name(name) for name in "abcd")
    members = {"main": {}, "other": {"backbone": str(other)}, "characters": {}}
    fit(data, first, "fast", {"backbone": encoder}, members=members, **BRIEF)
    settings = "--backbone", encoder, "--set", "min_steps=2"
    assert polar("distill", data, "--model", first, "--out", student, *settings)[0] == 0
    shutil.rmtree(encoder)
    assert polar("train", data, "--from", first, "--out", further)[0] == 0
    assert polar("calibrate", data, "--model", further, "--out", calibrated)[0] == 0
    assert_names_no_path(first, further, calibrated, student)

    # As an earlier release saved them.
    for number, folder in enumerate([first, student]):
        config = (folder / "config.json").read_text().replace("a local folder", str(encoder))
        (folder / "config.json").write_text(config)
        assert polar("publish", folder, f"you/{number}")[0] == 0
        files = hub.repos[f"you/{number}"].files()
        assert [name for name in files if b"ann-lee" in files[name]] == []
        assert b"base_model" not in files["README.md"]


def test_a_relative_path_is_not_taken_for_a_hub_id(encoder, fit, data, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    fit(data, Path("model"), options={"backbone": "ann-lee/ann-lee-encoder"}, **BRIEF)
    assert_names_no_path(Path("model"))


def test_the_trainer_saves_no_local_path(encoder):
    model = PolarModel.from_encoder(encoder, ["a"], cache_dir=str(encoder.parent))
    model.save_pretrained(untrained := encoder.with_name("untrained"))
    args = PolarTrainingArguments(str(trained := encoder.with_name("trained")))
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    PolarTrainer(load_model(untrained), args, processing_class=tokenizer).save_model()
    assert_names_no_path(untrained, trained)
