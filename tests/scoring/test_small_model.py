"""The small model that comes with the package, with its real weights and no network."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants
from synthetic import scores
from transformers import AutoModel

from modeling_polar import PolarConfig, PolarError
from polar_trainer import BatchLabeller, load_model, load_ready_model, ready

POSTS = pd.read_csv(Path(__file__).parents[2] / "scripts/mentions/check.csv")["text"][::6].tolist()
HOSTILE, CALM = "Everyone who backs that party is a traitor.", "The library opens at nine."


@pytest.fixture(scope="module")
def small():
    return load_ready_model("small")


def test_its_first_answer_needs_no_download_conversion_or_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("POLAR_CACHE", str(cache := tmp_path / "cache"))
    (file := tmp_path / "posts.txt").write_text(f"{HOSTILE}\n{CALM}\n")
    script = f"""
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from polar_trainer.cli import main
sys.exit(main(["predict", {str(file)!r}, "--model", "small", "--device", "cpu"]))"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = csv.DictReader(io.StringIO(done.stdout))
    assert [row["pred_political"] for row in rows] == ["1", "0"]
    assert "non-commercial" in done.stderr
    assert "download" not in done.stderr
    assert not [*cache.rglob("*.onnx")]


def test_it_has_the_ready_models_labels_rules_and_languages(small):
    other = PolarConfig.from_pretrained(ready.FOLDER)
    for field in "labels", "implies", "languages", "glossary", "normalize", "trained_on":
        assert getattr(small.config, field) == getattr(other, field)
    assert small.config.implies["political"] == ["polarization"]


def test_its_graph_is_the_same_model(small):
    quick = load_ready_model("small", "int8")
    assert np.abs(scores(quick, POSTS, None) - scores(small, POSTS, None)).mean() < 0.01


def test_it_is_saved_as_a_whole_model_with_its_card(small, tmp_path):
    small.save_pretrained(tmp_path)
    again = AutoModel.from_pretrained(tmp_path)
    assert scores(again, POSTS, None) == pytest.approx(scores(small, POSTS, None), abs=1e-6)
    assert "# polar-lda's small model" in (tmp_path / "README.md").read_text("utf-8")


def test_a_users_own_folder_of_that_name_comes_first(small, model_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert BatchLabeller("small")({"text": [HOSTILE]})["pred_vilification"] == [1]
    (tmp_path / "small").symlink_to(model_dir)
    assert load_model("small").config.labels == load_model(model_dir).config.labels
    assert load_ready_model("small", "int8").config.labels == small.config.labels
    with pytest.raises(PolarError, match="Choose from: ready, small"):
        load_ready_model("auto")


def test_it_is_offered_before_the_other_ones_download(polar, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    status, _, messages = polar("explain", CALM)
    assert status != 0
    assert (
        0 < messages.index("--model small needs no download") < messages.index("This model needs")
    )
