"""The model that comes with the package. Its encoder is not downloaded here."""

import hashlib

import pytest
import torch
from safetensors import safe_open
from synthetic import posts, write_csv

from modeling_polar import PolarConfig, PolarModel
from polar_trainer import load_ready_model, ready
from polar_trainer.data.benchmarks import POLAR_LANGUAGES, SUBTASKS

WEIGHTS = ready.FOLDER / "model.safetensors"


def test_it_has_all_of_polar_on_one_pinned_encoder_within_45_mb():
    config = PolarConfig.from_pretrained(ready.FOLDER)
    assert config.labels == [label for labels in SUBTASKS.values() for label in labels]
    assert config.languages == list(POLAR_LANGUAGES)
    assert sum("encoder" in head for head in config.heads) == len(config.encoders) == 1
    assert len(config.base["revision"]) == 40
    assert WEIGHTS.stat().st_size <= 45_000_000


def test_its_weights_fit_the_code_of_this_release():
    with torch.device("meta"):
        expected = PolarModel(PolarConfig.from_pretrained(ready.FOLDER)).state_dict()
    with safe_open(WEIGHTS, "pt") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
    for name, tensor in expected.items():
        if f"{name}.left" in shapes:
            assert [shapes.pop(f"{name}.left")[0], shapes.pop(f"{name}.right")[1]] == [
                *tensor.shape
            ]
        elif not name.startswith("encoders.") and ".upper." not in name:
            assert shapes.pop(name) == [*tensor.shape]
    assert not shapes


@pytest.fixture
def stand_in(model_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(ready, "FOLDER", model_dir)
    monkeypatch.setenv("POLAR_CACHE", str(tmp_path / "cache"))
    return model_dir


def test_it_is_the_default_and_its_first_use_names_its_licence(stand_in, polar, tmp_path):
    file = write_csv(tmp_path / "posts.csv", posts(5))
    _, named, messages = polar("predict", file, "--model", stand_in)
    assert "non-commercial" not in messages
    first, second = polar("predict", file), polar("predict", file)
    assert first[:2] == second[:2] == (0, named)
    assert "non-commercial" in first[2]
    assert "non-commercial" not in second[2]
    assert polar("evaluate", file)[:2] == polar("evaluate", file, "--model", stand_in)[:2]
    assert load_ready_model().config.labels == PolarConfig.from_pretrained(stand_in).labels


def test_its_version_is_named_and_belongs_to_these_weights(stand_in, polar, tmp_path):
    digests = {1: "a0fc6373ea1a", 2: "8dc2a79cfee1", 3: "ccd924b0e08b"}
    assert hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:12] == digests[ready.VERSION]
    assert f"(ready model {ready.VERSION})" in polar("--version")[1]
    polar("report", write_csv(tmp_path / "posts.csv", posts(5)), "--out", tmp_path / "report.html")
    assert f"ready model, version {ready.VERSION}" in (tmp_path / "report.html").read_text("utf-8")
