"""The output folder: a run's unfinished work, and the model that takes its place."""

import json
import shutil
from pathlib import Path
from typing import Any

from modeling_polar import PolarConfig, PolarError, PolarModel
from modeling_polar.quiet import quiet_transformers

from .card import model_card
from .evaluation.outcomes import HELD_OUT, Outcomes

WORK = "polar-checkpoints"
SUMMARY = "training.json"


def check_output(out: Path) -> None:
    """A run may write to a new or empty folder, to an unfinished run's, or over a polar model."""
    if not out.exists() or (out / WORK).is_dir() or _holds_model(out):
        return
    if not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise PolarError(
            f"{out} exists, and is not a polar-lda model.\n"
            f"Choose a new folder, for example: --out {out.with_suffix('') / 'model'}"
        )


def save_model(model: PolarModel, outcomes: Outcomes, summary: dict[str, Any], out: Path) -> None:
    """Write the whole model beside any older one, move it into place, and clear the work away.

    The config goes first and comes last, so a mix of two models never looks like one. If the move
    is cut short, the finished members are still there, and the same command completes it.
    """
    staged = out / WORK / "model"
    shutil.rmtree(staged, ignore_errors=True)
    with quiet_transformers():
        model.save_pretrained(staged, max_shard_size="2GB")
    (staged / SUMMARY).write_text(json.dumps(summary, indent=2))
    (staged / "README.md").write_text(model_card(model.config), encoding="utf-8")
    outcomes.save(staged / HELD_OUT)

    (out / "config.json").unlink(missing_ok=True)
    for pattern in (
        "model.safetensors",
        "model.safetensors.index.json",
        "model-*-of-*.safetensors",
    ):
        for older in out.glob(pattern):
            older.unlink()
    for file in sorted(staged.iterdir(), key=lambda file: file.name == "config.json"):
        file.replace(out / file.name)
    # Windows will not delete a member's file while it is mapped; the model is whole either way.
    shutil.rmtree(out / WORK, ignore_errors=True)


def _holds_model(folder: Path) -> bool:
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(config, dict) and config.get("model_type") == PolarConfig.model_type
