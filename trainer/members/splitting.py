"""Taking the upper layers off an encoder."""

from typing import Any

import torch
from transformers import PreTrainedModel

from modeling_polar.encoders import describe_encoder
from modeling_polar.errors import PolarError
from modeling_polar.upper_layers import UpperLayers, name_in_whole


def upper_layers(whole: PreTrainedModel, lower: PreTrainedModel) -> UpperLayers:
    """A copy of the layers of `whole` that lie above `lower`, which is the same encoder cut short.

    Not every architecture can be split between two layers, so the result is tried on a text.
    """
    below, layers = lower.config.num_hidden_layers, whole.config.num_hidden_layers
    if below >= layers:
        raise PolarError(
            f"frozen_layers leaves none of the encoder's {layers} layers to tune.\n"
            f"Lower it, for example: --set frozen_layers={layers * 2 // 3}"
        )
    # Its embeddings are never used, so their table is as small as the special tokens allow.
    config: dict[str, Any] = describe_encoder(whole) | {"num_hidden_layers": layers - below}
    config |= {key: 0 for key in config if key.endswith("_token_id")} | {"vocab_size": 1}
    if config.get("layer_types"):
        config["layer_types"] = config["layer_types"][below:]

    refusal = PolarError(
        f"A {whole.config.model_type} encoder cannot be split between its layers.\n"
        "Tune all of them: --set frozen_layers=0"
    )
    if not hasattr(whole, "embeddings"):
        raise refusal
    upper, weights = UpperLayers(config).eval(), whole.state_dict()
    sources = {name: name_in_whole(name, below) for name in upper.model.state_dict()}
    if not set(sources.values()) <= set(weights):
        raise refusal
    upper.model.load_state_dict({name: weights[source] for name, source in sources.items()})
    with torch.no_grad():
        ids = torch.arange(2, 8)[None]
        states = upper(lower.eval()(input_ids=ids)[0], torch.ones_like(ids))
        if not torch.allclose(states, whole.eval()(input_ids=ids)[0], atol=1e-4):
            raise refusal
    return upper
