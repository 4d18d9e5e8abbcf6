"""Fitting a student to its teacher's margins."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import clip_grad_norm_
from transformers import get_linear_schedule_with_warmup

from modeling_polar import PolarError
from modeling_polar.encoders import pad
from modeling_polar.views import tokenize

from ..members.sampler import LanguageBalancedSampler
from ..members.tuning import choose_attention
from ..progress import progress_bar
from ..storage import whole_file
from ..student import Student


class Schooling(BaseModel):
    """A student's recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    backbone: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    layers: PositiveInt | None = 6
    learning_rate: PositiveFloat = 2e-4
    embedding_learning_rate: PositiveFloat = 2e-3
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 2
    min_steps: NonNegativeInt = 500
    checkpoint_steps: PositiveInt = 500
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


def teach(
    student: Student,
    texts: list[str],
    margins: Tensor,
    plan: Schooling,
    dtype: torch.dtype,
    checkpoint: Path,
) -> None:
    """Dropout stays off: the targets are smooth already, and a resumed run then ends the same."""
    token_ids = tokenize(student.tokenizer, texts, student.config.max_tokens)
    steps, targets = _steps(token_ids, plan), margins.sigmoid().to(student.device)
    choose_attention(student.network)
    optimizers = _optimizers(student.eval(), plan)
    schedules = [
        get_linear_schedule_with_warmup(o, len(steps) // 20, len(steps)) for o in optimizers
    ]
    parts: list[Any] = [student, *optimizers, *schedules]
    if checkpoint.exists():
        for part, state in zip(parts, torch.load(checkpoint, weights_only=True), strict=True):
            part.load_state_dict(state)

    with progress_bar("Teaching", len(steps), "steps") as bar:
        bar.update(schedules[0].last_epoch)
        for number in range(schedules[0].last_epoch, len(steps)):
            rows = steps[number]
            inputs = pad([token_ids[row] for row in rows], student.tokenizer.pad_token_id or 0)
            with torch.autocast(student.device.type, dtype, enabled=dtype != torch.float32):
                logits = student(*(tensor.to(student.device) for tensor in inputs))
            loss = binary_cross_entropy_with_logits(logits, targets[rows])
            if not loss.isfinite():
                raise PolarError(
                    f"The loss became {loss.item()}, so no student was saved.\n"
                    f"Try: --set learning_rate={plan.learning_rate / 10:g}"
                )
            loss.backward()
            clip_grad_norm_(optimizers[0].param_groups[0]["params"], 1.0)
            for optimizer, schedule in zip(optimizers, schedules, strict=True):
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
            if (number + 1) % plan.checkpoint_steps == 0:
                with whole_file(checkpoint) as partial:
                    torch.save([part.state_dict() for part in parts], partial)
            bar.update()


def _steps(token_ids: list[list[int]], plan: Schooling) -> np.ndarray:
    """The rows [steps, batch] of every step, each of texts of like length."""
    lengths, size = np.array([len(ids) for ids in token_ids]), min(plan.batch_size, len(token_ids))
    sampler = LanguageBalancedSampler(np.zeros(len(lengths)), lengths, size, 1, plan.seed)
    order = []
    for epoch in range(max(plan.epochs, math.ceil(plan.min_steps * size / len(sampler)))):
        sampler.set_epoch(epoch)
        order += list(sampler)
    return np.reshape(order, (-1, size))


def _optimizers(student: Student, plan: Schooling) -> list[torch.optim.Optimizer]:
    """The word embeddings are most of the weights, so a CPU updates only those of a batch."""
    words: Any = student.network.get_input_embeddings()
    words.sparse = student.device.type == "cpu"
    kind = torch.optim.SparseAdam if words.sparse else torch.optim.Adam
    others = [weights for weights in student.parameters() if weights is not words.weight]
    return [
        torch.optim.AdamW(others, plan.learning_rate, fused=True),
        kind([words.weight], plan.embedding_learning_rate),
    ]
