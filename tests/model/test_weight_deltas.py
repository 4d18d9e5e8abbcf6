"""Models that name their pretrained encoder in place of storing it."""

import shutil

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file
from synthetic import scores

from modeling_polar import PolarError
from modeling_polar.hub import apply_deltas, weight_deltas
from polar_trainer.saving.folder import save_linked
from polar_trainer.scoring.loader import load_model

HUB_ID, COMMIT = "tests/tiny", "a" * 40


@pytest.fixture
def hub_cache(backbone, tmp_path, monkeypatch):
    """A cache of the Hub that holds the tiny encoder."""
    shutil.copytree(backbone, tmp_path / "hub/models--tests--tiny/snapshots" / COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def test_only_what_differs_from_the_encoder_is_stored():
    torch.manual_seed(0)
    base = {name: torch.randn(40, 30) for name in ("same", "thin", "full")}
    trained = base | {
        "thin": base["thin"] + torch.randn(40, 3) @ torch.randn(3, 30) / 100,
        "full": torch.randn(40, 30),
        "new": torch.ones(2),
    }
    stored = weight_deltas(trained, base)
    assert {name: tuple(tensor.shape) for name, tensor in stored.items()} == {
        "thin.left": (40, 3),
        "thin.right": (3, 30),
        "full": (40, 30),
        "new": (2,),
    }
    torch.testing.assert_close(apply_deltas(stored, base), trained, rtol=0, atol=1e-4)


def test_a_linked_model_scores_the_same_and_is_saved_whole(best_dir, hub_cache, tmp_path):
    whole = load_model(best_dir)
    save_linked(whole, tmp_path / "linked", HUB_ID, COMMIT)
    stored = load_file(tmp_path / "linked/model.safetensors")
    assert {name.split(".")[0] for name in stored} == {"heads"}
    assert {name.rpartition(".")[2] for name in stored if ".upper." in name} == {"left", "right"}

    linked = load_model(tmp_path / "linked")
    assert scores(linked, language="eng") == pytest.approx(scores(whole, language="eng"), abs=1e-3)
    linked.save_pretrained(tmp_path / "again")
    shutil.rmtree(hub_cache)
    assert scores(load_model(tmp_path / "again")) == pytest.approx(scores(linked), abs=1e-6)
    with pytest.raises(PolarError, match=HUB_ID):
        load_model(tmp_path / "linked")
