"""The ways of running an encoder within PyTorch. `--precision` names one of these, or int8.

An engine takes an encoder, or the upper layers of one, and returns a module that is called in the
same way. It may change the module that it is given. A new engine is one module, and one line of
`ENGINES`.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from modeling_polar.errors import PolarError

from ..runtime.device import native_precision
from .mixed_precision import mixed_precision

Engine = Callable[[nn.Module, torch.device], nn.Module]

ENGINES: dict[str, Engine] = {
    "fp32": lambda encoder, device: encoder,
    "bf16": partial(mixed_precision, dtype=torch.bfloat16),
}


def engine_name(precision: str, device: torch.device) -> str:
    if precision == "int8":
        raise PolarError("Only labelling runs in int8.\nChoose the precision auto, fp32 or bf16.")
    if precision != "auto" and precision not in ENGINES:
        raise PolarError(
            f"There is no precision {precision}.\nChoose from: auto, int8, {', '.join(ENGINES)}"
        )
    return native_precision(device) if precision == "auto" else precision
