"""A student of a stock architecture, which has neither thresholds nor languages."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import ValidationError
from transformers import AutoModelForSequenceClassification

from modeling_polar import PolarConfig, PolarError
from modeling_polar.conventions import FORMAT_VERSION, located
from modeling_polar.encoders import encoder_config, load_tokenizer, loading, token_limit
from modeling_polar.inference import logit, sigmoid, tokenize

from ..metrics.outcomes import Outcomes
from ..recipes.schema import StudentSettings
from ..runtime.progress import progress_bar
from ..saving.student import MULTI_LABEL, POLAR_KEY, SINGLE_LABEL, Student
from .members.encoder_tuning import choose_attention
from .trainer.collator import PolarCollator
from .trainer.low_memory import padding_multiple
from .trainer.resumable import resumable_arguments, train_to_end

HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 4000


def stock_settings(settings: Mapping[str, Any]) -> StudentSettings:
    try:
        return StudentSettings(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise PolarError(
            f"{fault['loc'][0]}: {fault['msg']}.\n"
            f"A stock student's settings are: {', '.join(StudentSettings.model_fields)}"
        ) from None


def stock_student(
    answers: pd.DataFrame,
    teacher: PolarConfig,
    settings: Mapping[str, Any],
    precision: str,
    device: torch.device,
    checkpoints: Path,
) -> tuple[Student, Outcomes]:
    """From `teacher_answers`: the student, and its decisions on the rows that it held out."""
    plan, labels = stock_settings(settings), teacher.labels
    student = _new_student(teacher, plan).to(device)
    order = np.random.default_rng(plan.seed).permutation(len(answers))
    count = min(MAX_HELD_OUT, int(HELD_OUT_SHARE * len(answers)))
    held_out, training = answers.iloc[order[:count]], answers.iloc[order[count:]]
    _train(student, [*training["text"]], targets(training, teacher), plan, precision, checkpoints)

    results, places = student.predict([*held_out["text"]]), np.arange(count)
    scores = np.array([[*result["scores"].values()] for result in results])
    called = np.array([[label in result["labels"] for label in labels] for result in results])
    decided = held_out[[f"pred_{label}" for label in labels]].to_numpy()
    codes = held_out["language"].to_numpy(str)
    return student.cpu(), Outcomes(labels, codes, places, 0 * places, decided, scores, called)


def targets(answers: pd.DataFrame, teacher: PolarConfig) -> np.ndarray:
    """The teacher's scores [texts, labels], shifted so that each language's thresholds are 0.5."""
    scores = answers[[f"score_{label}" for label in teacher.labels]].to_numpy()
    language_ids = [*map(teacher.language_id, answers["language"])]
    return sigmoid(logit(scores) - logit(np.array(teacher.threshold_table(None))[language_ids]))


def _new_student(teacher: PolarConfig, plan: StudentSettings) -> Student:
    config, tokenizer = encoder_config(plan.backbone, plan.layers), load_tokenizer(plan.backbone)
    limit = token_limit(config, min(teacher.max_tokens, tokenizer.model_max_length))
    tokenizer.model_max_length = limit
    stored = {name: getattr(teacher, name) for name in ("unsupported", "implies", "trained_on")}
    stored |= {"max_tokens": limit, "recipe": plan.model_dump(), "format_version": FORMAT_VERSION}
    ids = {label: index for index, label in enumerate(teacher.labels)}
    config.update({"id2label": dict(enumerate(ids)), "label2id": ids, POLAR_KEY: stored})
    config.problem_type = SINGLE_LABEL if teacher.single_label else MULTI_LABEL
    torch.manual_seed(plan.seed)
    name, hub = located(plan.backbone)
    with loading(plan.backbone, "encoder"):
        network = AutoModelForSequenceClassification.from_pretrained(
            name, config=config, dtype=torch.float32, ignore_mismatched_sizes=True, **hub
        )
    return Student(network, tokenizer)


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


def _train(
    student: Student,
    texts: list[str],
    scores: np.ndarray,
    settings: StudentSettings,
    precision: str,
    checkpoints: Path,
) -> None:
    token_ids = tokenize(student.tokenizer, texts, student.config.max_tokens)
    rows = [{"input_ids": i, "labels": t} for i, t in zip(token_ids, scores.tolist(), strict=True)]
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
