"""A model's folder, in which a new model takes an older one's place even across a kill."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from safetensors.torch import save_file
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_NAME

from modeling_polar import PolarConfig, PolarError, PolarModel
from modeling_polar.encoders import quiet_transformers
from modeling_polar.hub import REPLACED, SUMMARY, base_tensors, weight_deltas

from ..metrics.outcomes import HELD_OUT, Outcomes
from ..runtime.files import atomic_write, flush, writing
from ..runtime.locks import locked
from .card import documents
from .student import POLAR_KEY, Classifier

# A run's unfinished work, and in it the new model once that is whole.
WORK = "polar-checkpoints"
STAGED = f"{WORK}/model"
# While the staged model has this file, the folder's weights are still the older model's.
NOT_CLEARED = "older-model-not-cleared"

SHARD_SIZE = "2GB"


@contextmanager
def replacing_model(out: Path) -> Iterator[Path]:
    """A folder to save a model in. If the block ends well, that takes the place of any in `out`.

    The older model goes only once the new one is on the disk. The unfinished work goes with it.
    """
    finish_replacing(out)
    new = out / WORK / "saving"
    for earlier in new, out / STAGED:
        shutil.rmtree(earlier, ignore_errors=True)
    with writing(out):
        new.mkdir(parents=True)
        yield new
        (new / NOT_CLEARED).touch()
        for path in *new.iterdir(), new:
            flush(path)
    new.rename(out / STAGED)
    flush(out / WORK)
    (out / CONFIG_NAME).unlink(missing_ok=True)
    finish_replacing(out)
    shutil.rmtree(out / WORK, ignore_errors=True)


def finish_replacing(out: Path) -> None:
    """The config has gone first and comes last, so a mix of two models never looks like one."""
    if _is_unfinished(out):
        # A run that only loads the model may get here while the run that trained it does.
        with locked(out / ".polar-replacing.lock"):
            if _is_unfinished(out):
                _move_into_place(out)


def _is_unfinished(out: Path) -> bool:
    return not (out / CONFIG_NAME).exists() and (out / STAGED / CONFIG_NAME).exists()


def _move_into_place(out: Path) -> None:
    staged = out / STAGED
    if (staged / NOT_CLEARED).exists():
        for older in [file for pattern in (*REPLACED, HELD_OUT) for file in out.glob(pattern)]:
            older.unlink()
        (staged / NOT_CLEARED).unlink()
    for file in sorted(staged.iterdir(), key=lambda file: file.name == CONFIG_NAME):
        file.replace(out / file.name)
        flush(out)


def check_output(out: Path, kind: Literal["model", "student"] = "model") -> None:
    """A run may write to a new or empty folder, to an unfinished run's, or over its own kind."""
    finish_replacing(out)
    held = _kind_in(out)
    if not out.exists() or held == kind or (held is None and (out / WORK).is_dir()):
        return
    if not out.is_dir() or any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise PolarError(
            f"{out} exists, and is not a polar-lda {kind}.\n"
            f"Choose a new folder, for example: --out {out.with_suffix('') / 'model'}"
        )


def save_model(
    model: Classifier, summary: dict[str, Any], out: Path, outcomes: Outcomes | None = None
) -> None:
    """Write the whole model beside any older one, move it into place, and clear the work away."""
    model.documents = documents(model, summary)
    with replacing_model(out) as new:
        with quiet_transformers():
            model.save_pretrained(new, max_shard_size=SHARD_SIZE)
        if outcomes is not None:
            outcomes.save(new / HELD_OUT)
        share_weights(new)


def share_weights(folder: Path) -> None:
    """Let whoever may read the config read the weights. safetensors allows only their owner."""
    for file in folder.glob("*.safetensors"):
        shutil.copymode(folder / CONFIG_NAME, file)


def _kind_in(folder: Path) -> str | None:
    config, summary = (_json_fields(folder / name) for name in (CONFIG_NAME, SUMMARY))
    is_model = config.get("model_type") == PolarConfig.model_type
    if POLAR_KEY in config or (is_model and "agreement" in summary):
        return "student"
    return "model" if is_model else None


def _json_fields(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def save_linked(model: PolarModel, folder: Path, hub_id: str, revision: str) -> None:
    """Write the config and the weights that training added or changed. `revision` is a commit."""
    if model.other_tokenizers:
        raise PolarError("A linked model names one encoder, and this model has several backbones.")
    config = deepcopy(model.config)
    config.base = {"id": hub_id, "revision": revision}
    stored = weight_deltas(model.state_dict(), base_tensors(config, config.base))
    with atomic_write(folder / CONFIG_NAME) as config_file:
        config.to_json_file(config_file)
        with atomic_write(folder / SAFE_WEIGHTS_NAME) as weights_file:
            save_file(stored, weights_file, {"format": "pt"})
