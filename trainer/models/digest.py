"""A model's identity, for the names of caches and of unfinished work."""

import json
from typing import Any

from xxhash import xxh3_128


def weights_digest(model: Any) -> str:
    """The same for two models with the same architecture and weights, wherever they came from."""
    model = getattr(model, "scorer", model)  # a cascade's
    if hasattr(model, "digest"):  # a converted model's
        return model.digest
    import torch

    from modeling_polar.encoders import describe_encoder

    settings = json.dumps(describe_encoder(model), sort_keys=True)
    digest = xxh3_128(settings.encode())  # many times faster than SHA-256, over gigabytes
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()
