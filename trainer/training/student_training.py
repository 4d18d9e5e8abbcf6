"""Fitting a student to its teacher's margins, with `PolarTrainer`."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import OPTIMIZER_NAME, SCHEDULER_NAME, TRAINER_STATE_NAME
from transformers.utils import SAFE_WEIGHTS_NAME

from modeling_polar.tokenization import tokenize

from ..finetuning.callbacks import COMPLETE
from ..finetuning.collator import PolarCollator
from ..finetuning.low_memory import padding_multiple
from ..finetuning.resumable import resumable_arguments, train_to_end
from ..members.encoder_tuning import choose_attention
from ..models.student import Student
from ..recipes.schema import StudentSettings
from ..runtime.progress import progress_bar


class StudentOptimizer(torch.optim.Optimizer):
    """AdamW, and Adam for the word embeddings.

    Those are most of the weights, so a CPU updates only the rows that a batch uses.
    """

    def __init__(self, student: Student, settings: StudentSettings) -> None:
        words = student.network.get_input_embeddings()
        words.sparse = student.device.type == "cpu"
        adam = torch.optim.SparseAdam if words.sparse else torch.optim.Adam
        others = [weights for weights in student.parameters() if weights is not words.weight]
        self.parts = [
            torch.optim.AdamW(others, settings.learning_rate, fused=True),
            adam([words.weight], settings.embedding_learning_rate),
        ]
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self, closure: Any = None) -> Any:
        for part, group in zip(self.parts, self.param_groups, strict=True):
            # Loading a checkpoint replaces both.
            part.param_groups, part.state = [group], self.state
            part.step()


def train_student(
    student: Student,
    texts: list[str],
    margins: Tensor,
    settings: StudentSettings,
    precision: str,
    checkpoints: Path,
) -> None:
    token_ids = tokenize(student.tokenizer, texts, student.config.max_tokens)
    targets = margins.sigmoid().tolist()
    rows = [{"input_ids": i, "labels": t} for i, t in zip(token_ids, targets, strict=True)]
    batch_size = min(settings.batch_size, len(rows))
    steps_per_epoch = math.ceil(len(rows) / batch_size)
    epochs = max(settings.epochs, math.ceil(settings.min_steps / steps_per_epoch))
    args = resumable_arguments(
        checkpoints,
        student.device,
        precision,
        seed=settings.seed,
        learning_rate=settings.learning_rate,
        per_device_train_batch_size=batch_size,
        num_train_epochs=epochs,
        warmup_steps=epochs * steps_per_epoch // 20,
        save_steps=settings.checkpoint_steps,
    )
    choose_attention(student.network, student.device)
    _convert_single_file(checkpoints, args, steps_per_epoch)
    bar = progress_bar("Training the student", epochs * steps_per_epoch, "steps")
    with bar, _first_token_only(student.network):
        train_to_end(
            student,
            args,
            lambda step: bar.update(step - bar.n),
            data_collator=PolarCollator(student, padding_multiple(args)),
            train_dataset=rows,
            optimizers=(StudentOptimizer(student, settings), None),
        )


def _first_token_only(network: Any) -> AbstractContextManager[Any]:
    """BERT's classifier reads the first token, so the last feed-forward block can skip the rest."""
    if network.config.model_type not in ("bert", "roberta", "xlm-roberta"):
        return nullcontext()
    attention = network.base_model.encoder.layer[-1].attention
    return attention.register_forward_hook(lambda _, __, out: (out[0][:, :1], *out[1:]))


def _convert_single_file(checkpoints: Path, args: TrainingArguments, steps_per_epoch: int) -> None:
    """The first release kept a checkpoint in one file, with two optimizers and two schedules."""
    if not (file := checkpoints.with_suffix(".pt")).exists():
        return
    weights, others, words, schedule, words_schedule = torch.load(file, "cpu", weights_only=True)
    step, place = schedule["last_epoch"], len(others["param_groups"][0]["params"])
    others["state"][place] = words["state"][0]
    others["param_groups"].append(words["param_groups"][0] | {"params": [place]})
    for key in "base_lrs", "_last_lr", "lr_lambdas":
        schedule[key] += words_schedule[key]

    (folder := checkpoints / f"checkpoint-{step}").mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / SAFE_WEIGHTS_NAME)
    torch.save(others, folder / OPTIMIZER_NAME)
    torch.save(schedule, folder / SCHEDULER_NAME)
    control: Any = TrainerControl()
    state = TrainerState(
        step / steps_per_epoch,
        step,
        train_batch_size=args.train_batch_size,
        stateful_callbacks=[control],
    )
    state.compute_steps(args, steps_per_epoch * int(args.num_train_epochs))
    state.save_to_json(str(folder / TRAINER_STATE_NAME))
    (folder / COMPLETE).touch()
    file.unlink()
