"""Saving a model without its pretrained encoder, which it then fetches from the Hub."""

from copy import deepcopy
from pathlib import Path

from safetensors.torch import save_file
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_NAME

from modeling_polar import PolarModel
from modeling_polar.linking import base_tensors, subtracted

from .storage import whole_file


def save_linked(model: PolarModel, folder: Path, hub_id: str, revision: str) -> None:
    """Write the config and the model's own weights. `revision` is a commit, which cannot change."""
    config = deepcopy(model.config)
    config.base = {"id": hub_id, "revision": revision}
    stored = subtracted(model.state_dict(), base_tensors(config, config.base))
    with whole_file(folder / CONFIG_NAME) as config_file:
        config.to_json_file(config_file)
        with whole_file(folder / SAFE_WEIGHTS_NAME) as weights_file:
            save_file(stored, weights_file, {"format": "pt"})
