"""Labelling with a converted model."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from synthetic import posts, scores, write_csv
from transformers import BertTokenizer

from modeling_polar import PolarError
from modeling_polar.heads import LexicalHead
from modeling_polar.inference import InputTemplate, passages, tokenize
from polar_trainer.runtime.device import discard
from polar_trainer.scoring import conversion, converted_models, loader, sessions
from polar_trainer.scoring.bare_tokenizer import BareTokenizer, write_tokenizer
from polar_trainer.scoring.converted_models import NotConvertibleError
from polar_trainer.scoring.graph_scorer import GraphScorer
from polar_trainer.scoring.loader import load_model
from polar_trainer.scoring.tracing import IndexedLexicalHead

TEXTS = [row["text"] for row in posts(80, seed=7)] + ["", "字 \ud800", "vote " + "the day " * 90]
TEXTS[0] = "the bus @vote_pray https://feud.org/vote 0123"
LANGUAGES = (["eng", "hin", None] * 30)[: len(TEXTS)]


@pytest.fixture(scope="module")
def int8(best_dir):
    return load_model(best_dir, "int8")


@pytest.fixture
def conversions(monkeypatch, tmp_path):
    """An empty cache, and in place of converting, a list of the folders that were asked for."""
    monkeypatch.setenv("POLAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(loader, "LEAST_WIDTH", 1)
    monkeypatch.setattr(loader, "GraphScorer", lambda folder: Converted(folder))
    monkeypatch.setattr(conversion, "convert", lambda _, folder, __: asked.append(folder))
    return (asked := [])


class Converted:
    def __init__(self, folder):
        self.folder, self.config = folder, type("Config", (), {"single_label": False})


def test_its_scores_are_near_the_models(int8, best_dir):
    expected = scores(load_model(best_dir), TEXTS, LANGUAGES)
    assert isinstance(int8, GraphScorer)
    assert expected.std() > 0.2
    assert scores(int8, TEXTS, LANGUAGES) == pytest.approx(expected, abs=0.03)


def test_a_student_is_converted_too(student_dir, monkeypatch):
    monkeypatch.setattr(converted_models, "weight_levels", lambda: 63)
    expected = scores(load_model(student_dir), TEXTS)
    assert scores(load_model(student_dir, "int8"), TEXTS) == pytest.approx(expected, abs=0.05)


def test_a_score_does_not_depend_on_the_batch(int8):
    alone = np.vstack([scores(int8, [text], "eng") for text in TEXTS])
    assert scores(int8, TEXTS, "eng") == pytest.approx(alone, abs=1e-6)


@given(
    st.lists(st.text("vote day,字\t", max_size=400), min_size=1, max_size=3),
    st.sampled_from([InputTemplate(), InputTemplate("the "), InputTemplate(pair="pray tea")]),
)
def test_it_tokenises_as_transformers_does(int8, in_torch, texts, template):
    ours, theirs = (tokenize(m.tokenizer, texts, 12, template) for m in (int8, in_torch))
    assert ours == theirs
    few = BareTokenizer(int8.folder / "tokens-0.json", 0, "right")
    assert tokenize(few, texts, 12, template) == theirs
    assert passages(int8, texts) == passages(in_torch, texts)


@pytest.fixture(scope="module")
def in_torch(best_dir):
    return load_model(best_dir)


@pytest.fixture(scope="module")
def word_pieces(tmp_path_factory):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abe字[]", "ab", "abb"]
    pieces += ["##a", "##b", "##ba", "##e"]
    tokenizer = BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)})
    write_tokenizer(tokenizer, file := tmp_path_factory.mktemp("pieces") / "tokens.json")
    return tokenizer, file


@given(st.lists(st.sampled_from([*"abBé 字\0c", "[SEP]", "a" * 60]), max_size=12).map("".join))
def test_part_of_a_vocabulary_gives_the_pieces_of_the_whole(word_pieces, text):
    whole, file = word_pieces
    ours = BareTokenizer(file, 0, "right")
    for texts in [text], [text, "abba " * 5000]:
        assert ours(texts)["input_ids"] == whole(texts, verbose=False)["input_ids"]
    assert file.with_suffix(".sqlite").exists()


def test_once_converted_the_commands_import_neither_torch_nor_transformers(
    int8, best_dir, tmp_path
):
    file = write_csv(tmp_path / "posts.csv", posts(5))
    model = ["--model", str(best_dir), "--precision", "int8"]
    commands = [["predict", str(file), *model], ["explain", "vote the day", *model]]
    script = f"""
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from polar_trainer.cli import main
sys.exit(sum(map(main, {commands!r})))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader(io.StringIO(done.stdout)))[:5]
    expected = scores(int8, [row["text"] for row in rows], [row["pred_language"] for row in rows])
    assert [float(row["score_political"]) for row in rows] == pytest.approx(
        expected[:, 0], abs=1e-6
    )


def test_auto_leaves_narrow_and_grouped_encoders_in_torch(model_dir):
    assert not isinstance(load_model(model_dir, "auto"), GraphScorer)
    wide = {"config": {"hidden_size": 768}}
    heads = [{"languages": ["eng"], "settings": {}}]
    assert loader._int8_pays({"encoders": [wide], "heads": heads})
    assert not loader._int8_pays({"encoders": [wide, wide], "heads": heads})
    assert not loader._int8_pays({"encoders": [], "heads": [{"settings": {}}]})
    with pytest.raises(PolarError, match="int8 runs a saved model"):
        load_model(load_model(model_dir), "int8")


def test_a_model_is_converted_once_and_again_when_it_changes(
    conversions, model_dir, tmp_path, monkeypatch
):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    first = load_model(folder, "auto").folder
    assert (load_model(folder, "auto").folder, len(conversions)) == (first, 1)
    os.utime(folder / "model.safetensors")
    second = load_model(folder, "auto").folder
    config = json.loads((folder / "config.json").read_text())
    config["thresholds"]["eng"]["other"] = 0.1
    (folder / "config.json").write_text(json.dumps(config))
    room = sum(file.stat().st_size for file in [second, *second.iterdir()])
    monkeypatch.setenv("POLAR_CACHE_GB", str(2.5 * room / 1e9))
    load_model(folder, "auto")
    assert len(set(conversions)) == 3
    assert (first.exists(), second.exists()) == (False, True)


def test_a_killed_conversion_is_never_used(conversions, model_dir, monkeypatch):
    def killed(model, folder, levels):
        (folder / "model.onnx").write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(conversion, "convert", killed)
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # a kill cleans nothing up
        load_model(model_dir, "auto")
    folder = load_model(model_dir, "auto").folder
    assert ((folder / "model.onnx").exists(), [*folder.parent.iterdir()]) == (False, [folder])


@pytest.mark.parametrize("damage", ["truncated", "emptied", "zeroed", "missing"])
def test_a_damaged_conversion_is_done_again(damage, int8, best_dir, monkeypatch, tmp_path):
    def copy(_, folder, __):
        copies.append(shutil.copytree(int8.folder, folder, dirs_exist_ok=True))

    monkeypatch.setenv("POLAR_CACHE", str(tmp_path))
    monkeypatch.setattr(conversion, "convert", copy)
    copies, expected = [], pytest.approx(scores(int8, TEXTS[:3]), abs=1e-6)
    for number, file in enumerate(sorted(load_model(best_dir, "int8").folder.iterdir())):
        whole = file.read_bytes()
        file.unlink()  # an open session has it mapped
        left = {"truncated": whole[:-9], "emptied": b"", "zeroed": bytes(len(whole))}
        if damage in left:
            file.write_bytes(left[damage])
        assert scores(load_model(best_dir, "int8"), TEXTS[:3]) == expected, file.name
        assert len(copies) == number + 2, file.name


def test_a_model_that_cannot_be_converted_runs_in_torch_and_is_not_tried_again(
    conversions, model_dir, monkeypatch, polar, tmp_path
):
    def refuse(*_):
        conversions.append(None)
        raise NotConvertibleError("Its scores move.")

    monkeypatch.setattr(conversion, "convert", refuse)
    command = "predict", write_csv(tmp_path / "posts.csv", posts(3)), "--model", model_dir
    code, rows, said = polar(*command)
    assert (code, len(rows.splitlines()), "runs in PyTorch" in said) == (0, 4, True)
    code, _, said = polar(*command, "--precision", "int8")
    assert (code, "Its scores move." in said, len(conversions)) == (2, True, 1)


def test_a_conversion_that_moves_the_scores_is_refused(student_dir, monkeypatch, tmp_path):
    with pytest.raises(NotConvertibleError, match="scores move by"):
        monkeypatch.setattr(conversion, "TOLERANCE", 1e-6)
        conversion.convert(lambda: load_model(student_dir), tmp_path, weight_levels=1)


@given(st.lists(st.integers(1, 500), max_size=60), st.booleans())
def test_batches_hold_every_text_once_with_little_padding(lengths, may_pad):
    batches = list(sessions.tight_batches(lengths, may_pad))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for sizes in ([lengths[index] for index in batch] for batch in batches):
        assert max(sizes) * len(sizes) - sum(sizes) <= may_pad * sessions.MAX_PADDING
        assert len(sizes) == 1 or sum(sizes) <= sessions.BATCH_TOKENS


def test_a_damaged_encoder_is_refused_though_the_blend_hides_it(model_dir, tmp_path, monkeypatch):
    monkeypatch.setattr("polar_trainer.scoring.int8.LEVELS", 0.4)  # every embedding rounds to 0

    def load():
        model = load_model(model_dir)
        model.config.blend = [[[0.0] * len(row) for row in rows] for rows in model.config.blend]
        return model

    with pytest.raises(NotConvertibleError, match="encoder's logits move"):
        conversion.convert(load, tmp_path, weight_levels=1)


KEYS = st.integers(-(2**31), 2**31 - 1) | st.integers(-20, 20)


@given(st.lists(st.sets(KEYS, max_size=30), min_size=2, max_size=3), st.lists(KEYS, max_size=9))
def test_the_graphs_index_finds_exactly_the_keys_of_each_lexicon(lexicons, others):
    head = LexicalHead(1, [*map(len, lexicons), 1])
    head.keys[:] = torch.tensor([key for keys in (*lexicons, [7]) for key in sorted(keys)])
    asked = [*head.keys.tolist(), *others]
    ids = torch.tensor([*range(len(lexicons)), -1])
    keys = torch.tensor([asked] * len(ids), dtype=torch.int32)
    places, is_known = IndexedLexicalHead(head)._looked_up(keys, ids)
    assert is_known.tolist() == [[key in own for key in asked] for own in (*lexicons, [7])]
    assert torch.equal(head.keys[places[is_known]], keys[is_known])


def test_a_discarded_part_of_a_tensor_takes_nothing_of_its_neighbours():
    weights = torch.ones(30_000)
    discard(weights[1001:20_001])
    assert weights[:1001].all() and weights[20_001:].all()
