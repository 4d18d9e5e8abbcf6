"""Training a small model, the student, to decide as a larger one does."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modeling_polar import PolarConfig, PolarError, PolarModel
from modeling_polar.conventions import CHUNK_TEXTS, NO_LANGUAGE, UNKNOWN
from modeling_polar.encoders import encoder_config
from modeling_polar.inference import Scorer, ScoringBar, predictions

from ..data.columns import ReadOptions
from ..data.corpus import in_languages, new_corpus, read_corpus
from ..data.licences import benchmarks_among
from ..data.sources import DataSource, required_split
from ..data.training_set import Corpora
from ..metrics.f1 import score_report
from ..metrics.outcomes import Outcomes
from ..runtime.device import chosen_device, release_free_pages
from ..runtime.files import atomic_write
from ..runtime.fingerprint import fingerprint
from ..runtime.progress import progress_bar
from ..runtime.seals import is_sealed, seal
from ..saving.folder import WORK, check_output, save_model
from ..saving.student import Classifier
from ..scoring.loader import load_model
from .members.lexical import LEAST_LANGUAGE_ROWS
from .stock_student import stock_settings, stock_student
from .train_recipe import planned_recipe, train_on_corpus

MIN_TEXTS = 100


def distill(
    data: DataSource,
    model: str | os.PathLike | None,
    out: Path,
    settings: Mapping[str, Any],
    read_options: ReadOptions,
    languages: Sequence[str] = (),
    precision: str = "auto",
    device: str = "auto",
    stock: bool = False,
) -> dict[str, Any]:
    """Save a student of `model` in `out`, and return their agreement. `data` needs no labels.

    `settings` change the recipe `small` or, with `stock`, the `StudentSettings`.
    """
    # Any mistake fails before the teacher's long work.
    check_output(out, "student")
    tables, target = required_split(data, "train", read_options, languages), chosen_device(device)
    plan = stock_settings(settings) if stock else planned_recipe("small", settings)
    encoder_config(plan.backbone, None)
    teacher = load_model(model, precision, device)
    config, labels = teacher.config, teacher.config.labels
    corpus = in_languages(read_corpus(tables, read_options, expected=labels), languages)
    codes = dict(zip(corpus["text"][:], corpus["language"][:], strict=True))
    if len(codes) < MIN_TEXTS:
        raise PolarError(
            f"{data} has {len(codes)} different texts, and a student needs at least "
            f"{MIN_TEXTS}.\nGive it thousands, if you can. They need no labels."
        )
    work = out / WORK / fingerprint(teacher, [*codes.items()])
    answers = teacher_answers(teacher, codes, work)
    del teacher
    release_free_pages()

    config.trained_on = sorted({*config.trained_on, *benchmarks_among(corpus["id"][:], labels)})
    folder = work / f"student-{fingerprint(plan, precision)}"
    student: Classifier
    if stock:
        student, held_out = stock_student(answers, config, settings, precision, target, folder)
    else:
        asked = {"precision": precision} if precision in ("bf16", "fp32") else {}
        student, held_out = _small_student(answers, config, asked | dict(settings), device, folder)
    summary = {
        "rows": {"train": len(answers) - len(held_out.folds), "held_out": len(held_out.folds)},
        "agreement": _agreement(held_out),
    }
    save_model(student, summary, out)
    return summary


def teacher_answers(teacher: Scorer, codes: Mapping[str, str], work: Path) -> pd.DataFrame:
    """The `text`, `language`, `score_` and `pred_` columns. `codes` has each text's language."""
    texts, labels, parts = list(codes), teacher.config.labels, []
    with ScoringBar(teacher, progress_bar("Scoring with the teacher", len(texts), "texts")) as bar:
        for start in range(0, len(texts), CHUNK_TEXTS):
            chunk, part = texts[start : start + CHUNK_TEXTS], work / f"teacher-{start}"
            if not is_sealed(part):
                known = [None if codes[text] == NO_LANGUAGE else codes[text] for text in chunk]
                rows = [
                    {"text": text, "language": answer["language"]}
                    | {f"score_{label}": answer["scores"][label] for label in labels}
                    | {f"pred_{label}": int(label in answer["labels"]) for label in labels}
                    for text, answer in zip(
                        chunk, predictions(teacher, chunk, known, None), strict=True
                    )
                ]
                with atomic_write(part / "answers.parquet") as file:
                    pd.DataFrame(rows).to_parquet(file)
                seal(part)
                release_free_pages()
            parts.append(pd.read_parquet(part / "answers.parquet"))
            bar.update(len(chunk))
    answers = pd.concat(parts, ignore_index=True)
    if not answers[[f"pred_{label}" for label in labels]].any(axis=None):
        raise PolarError(
            "The teacher gives no label to any of these texts, so there is nothing to learn.\n"
            "Give texts among which its labels occur."
        )
    return answers


def _small_student(
    answers: pd.DataFrame,
    teacher: PolarConfig,
    settings: Mapping[str, Any],
    device: str,
    folder: Path,
) -> tuple[PolarModel, Outcomes]:
    """Its encoder learns the teacher's scores, and its n-grams and thresholds the decisions."""
    with atomic_write(scores := folder.with_name("scores.parquet")) as file:
        answers.to_parquet(file)
    inherited = {name: getattr(teacher, name) for name in ("normalize", "implies", "single_label")}
    taught = {"soft_labels_file": str(scores), "soft_weight": 1}
    recipe = planned_recipe("small", inherited | taught | dict(settings))
    # In a file of one language, a few posts are always taken for another.
    sizes = answers.groupby("language")["text"].transform("size")
    codes = answers["language"].where(sizes >= LEAST_LANGUAGE_ROWS, NO_LANGUAGE)
    fields = {"text": [*answers["text"]], "language": [*codes]}
    fields |= {name: [""] * len(answers) for name in ("id", "group")}
    decisions = {label: answers[f"pred_{label}"].to_numpy() for label in teacher.labels}
    rows = Corpora(new_corpus(fields, decisions))
    student = train_on_corpus(rows, teacher.labels, recipe, device, folder)
    config = student.config
    config.trained_on, config.glossary = teacher.trained_on, teacher.glossary
    # Its errors were counted against the teacher, and say nothing of the truth.
    config.unsupported, config.confusion = teacher.unsupported, {}
    return student, Outcomes.load(folder).out_of_fold()


def _agreement(held_out: Outcomes) -> dict[str, Any]:
    """F1 against the teacher's decisions, less the pairs in which neither says yes to any text."""
    references, codes = held_out.references.astype(int), held_out.languages
    for code in np.unique(codes):
        silent = ~(held_out.decisions | (references == 1))[codes == code].any(axis=0)
        references[np.ix_(codes == code, silent)] = UNKNOWN
    if (references == UNKNOWN).all():
        raise PolarError(
            "The teacher gives no label to any held-out text, so the student cannot be judged.\n"
            "Give more texts among which its labels occur."
        )
    return score_report(held_out.decisions, references, codes, held_out.labels)
