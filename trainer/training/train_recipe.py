"""The one path by which a recipe is trained: data, members, scores, decision rule, model folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from accelerate import PartialState
from accelerate.state import AcceleratorState

from modeling_polar import PolarConfig, PolarError, PolarModel
from modeling_polar.conventions import name_key
from modeling_polar.encoders import LOCAL_BACKBONE, parse_config

from ..data.benchmarks import chosen_labels
from ..data.checked_file import CheckedFile
from ..data.columns import ReadOptions
from ..data.corpus import label_matrix
from ..data.destination import check_not_input
from ..data.folds import DEV, EXTRA
from ..data.label_rules import rule_matrix
from ..data.labels import has_one_label_a_row
from ..data.licences import benchmarks_among
from ..data.rare_labels import warn_of_voids, without_pairs
from ..data.soft_labels import with_soft_labels
from ..data.sources import DataSource, required_split
from ..data.training_set import Corpora, build_training_set
from ..recipes.parser import load_recipe
from ..recipes.presets import with_encoder_defaults
from ..recipes.schema import Recipe
from ..runtime.cache import cache_cap_gb
from ..runtime.device import chosen_device
from ..runtime.locks import only_run
from ..saving.folder import WORK, check_output, save_model
from ..scoring.loader import load_model, trainable
from .assemble import assemble
from .chosen_rows import (
    ChosenRows,
    check_agreement,
    file_tables,
    post_texts,
    read_lesson,
    reading_options,
    stored_encoder,
)
from .members.fit import Run
from .members.kinds import kind_of
from .members.post_vectors import Lesson, TextEncoder
from .members.warm_start import WarmStart
from .plan import member_languages, plan_fits, run_fits
from .splits import dev_corpus, extra_corpus, in_saved_folds, training_corpus
from .summary import summarise

logger = logging.getLogger(__name__)

# While one process fits a probe or a lexical member, the others wait for it.
LONGEST_WAIT = timedelta(hours=12)

PathLike = str | os.PathLike


def train(
    data: DataSource,
    recipe: PathLike | None = None,
    *,
    out: PathLike | None = None,
    dev: DataSource | None = None,
    extra: DataSource | None = None,
    backbone: PathLike | None = None,
    labels: Sequence[str] = (),
    subtask: int | None = None,
    languages: Sequence[str] = (),
    from_model: PathLike | PolarModel | None = None,
    single_label: bool = False,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    text_column: str | None = None,
    language_column: str | None = None,
    group_column: str | None = None,
    encoding: str = "utf-8",
    sheet: str | Sequence[str] | None = None,
    cut: float | None = None,
    label_separator: str | None = None,
    posts: PathLike | None = None,
) -> PolarModel:
    """Train a recipe on `data`, save the model in `out` if that is given, and return it.

    `data`, `dev` and `extra` are as for `polar train`, or a DataFrame, `Dataset` or `DatasetDict`.
    The other arguments are its flags, with `settings` for `--set`. The recipe defaults to that of
    `from_model`, or else to `fast`. Calling it again with the same `out` resumes a killed run.
    Rows that were chosen for training get the recipe `taught`, which is the learner that chose
    them, unless an argument asks for more than that.
    """
    if from_model is not None and backbone is not None:
        raise PolarError("A saved model brings its own encoder.\nGive --from or --backbone.")
    labels = chosen_labels(labels, subtask)
    languages = [languages] if isinstance(languages, str) else languages
    options = ReadOptions(text_column, language_column, group_column, labels, encoding, sheet, cut)
    options = replace(options, label_separator=label_separator)
    cache_cap_gb()
    with nullcontext() if out is None else only_run(Path(out), is_folder=True):
        if out is not None:
            check_output(Path(out))
            if isinstance(from_model, PathLike):
                check_not_input(Path(out), [Path(from_model)])
        tables = file_tables(data, options)
        files = [CheckedFile(table).latest() for table in tables if CheckedFile.is_one(table)]
        is_chosen = any(file.has_chosen_rows for file in files)
        asks = recipe, dev, extra, from_model, group_column
        is_plain = not (settings or languages or single_label or "RANK" in os.environ)
        if is_chosen and is_plain and all(value is None for value in asks):
            recipe = "taught"
        if files and recipe == "taught":
            backbone, options = backbone or stored_encoder(files), reading_options(files, options)
        saved = None if from_model is None else trainable(load_model(from_model))
        flags = {"backbone": backbone and os.fspath(backbone), "seed": seed}
        flags["single_label"] = single_label or None
        changes = {**(settings or {}), **{key: v for key, v in flags.items() if v is not None}}
        plan = planned_recipe(recipe, changes, saved)

        is_taught = any(member.kind == "taught" for member in plan.members.values())
        if posts is not None and not is_taught:
            raise PolarError(
                "--posts is for rows that were chosen for training, and this recipe makes no use "
                "of it.\nLeave it out."
            )
        if is_chosen and not is_taught:
            logger.warning(
                "These rows were chosen for training, and have more positives and more hard cases "
                "than their file. So the F1 here is not the file's, and the thresholds may not "
                "suit it.\nTo fit them to the file, run polar calibrate on a random sample."
            )

        options = replace(options, single_label=plan.single_label)
        tables = tables or required_split(data, "train", options, languages)
        corpus, names, are_classes = training_corpus(tables, options, languages, plan)
        check_agreement(files, names)
        is_open = not plan.single_label and saved is None and "single_label" not in changes
        if are_classes and is_open:
            logger.info(
                "Each row has one class id, so the model will give each text exactly one label."
            )
            plan = planned_recipe(recipe, changes | {"single_label": True})
            options = replace(options, single_label=True)
        if saved is not None and {*map(name_key, names)} <= {*map(name_key, saved.config.labels)}:
            names = saved.config.labels
        if not plan.single_label and has_one_label_a_row(label_matrix(corpus, names)):
            logger.warning(
                "Every row has exactly one label, but this model may give a text none, or several. "
                "To always get exactly one, add --single-label (in Python, single_label=True)."
            )
        corpus = in_saved_folds(corpus, from_model, saved)
        dev_rows = dev_corpus(data, dev, options, languages, names)
        corpora = Corpora(corpus, dev_rows, extra_corpus(extra, options, names))
        lesson = chosen = None
        if is_taught:
            texts = None if posts is None else post_texts(Path(posts), options)
            lesson = read_lesson(files, corpus, names, TextEncoder(plan, device=device), texts)
            if is_chosen and len(files) == len(tables) and not (dev_rows or extra or languages):
                corpora = (chosen := ChosenRows(files, corpus, lesson, options)).corpora
        arguments = out, saved, subtask == 1, lesson, chosen
        return train_on_corpus(corpora, names, plan, device, *arguments)


def planned_recipe(
    recipe: PathLike | None, changes: Mapping[str, Any], saved: PolarModel | None = None
) -> Recipe:
    """With the changes made, and checked before any data is read."""
    if saved is None:
        plan = with_encoder_defaults(load_recipe(recipe or "fast", changes))
    else:
        config = saved.config
        backbone = (config.recipe or {}).get("backbone") or config.encoders[0].get("id")
        kept = {"single_label": config.single_label, "normalize": config.normalize}
        changes = {**kept, **changes, "backbone": backbone or LOCAL_BACKBONE}
        if recipe is None and _saved_recipe(config):
            del changes["backbone"]  # it would overrule the members' own
        source = recipe or _saved_recipe(config) or "fast"
        plan = load_recipe(source, changes)
        if "frozen_layers" not in changes:
            plan = load_recipe(source, _saved_splits(config, plan) | changes)
    for member in plan.members.values():
        kind_of(member).check(member)
    return plan


def train_on_corpus(
    corpora: Corpora,
    names: list[str],
    recipe: Recipe,
    device: str,
    out: PathLike | None = None,
    saved: PolarModel | None = None,
    both_classes: bool = False,
    lesson: Lesson | None = None,
    chosen: ChosenRows | None = None,
) -> PolarModel:
    """Learn the labels `names`. With `both_classes`, the run's scores are those of subtask 1."""
    ranks = _processes(device)
    if out is None and ranks.num_processes > 1:
        raise PolarError("Several processes need a folder that they share.\nGive out.")
    on_encoder = {name: m for name, m in recipe.members.items() if kind_of(m).reads_encoder}
    learned = [part for part in (corpora.train, corpora.extra) if part]
    texts = (text for part in learned for text in part["text"][:])
    start = WarmStart(recipe, saved, on_encoder, texts)
    if "fold" in corpora.train.column_names:
        pairs = zip(corpora.train["text"][:], corpora.train["fold"][:], strict=True)
        start.seen_texts = {text for text, fold in pairs if fold != DEV}
    data = build_training_set(
        corpora,
        names,
        saved.config.languages if saved else [],
        start.tokenizers[0],
        start.max_tokens,
        normalize_steps=recipe.normalize,
        fold_count=recipe.folds,
        seed=recipe.seed,
        only_rows_with=recipe.only_rows_with,
    )
    data = without_pairs(data, recipe.not_annotated)
    rule_matrix(recipe.implies or {}, names)  # a mistyped name fails before the long work
    if recipe.soft_labels_file:
        data = with_soft_labels(data, Path(recipe.soft_labels_file), recipe.soft_weight)
    extra = int(np.sum(data.folds == EXTRA))
    logger.info(
        f"{np.sum(data.folds >= 0)} training rows{f', {extra} extra rows' * (extra > 0)} and "
        f"{np.sum(data.folds == DEV)} dev rows, on "
        f"{ranks.device.type}.\nLabels: {', '.join(names)}\n"
        f"Languages: {', '.join(data.languages) or 'not given'}"
    )
    warn_of_voids(data)

    members = member_languages(recipe, data)
    with ExitStack() as scratch:
        folder = Path(scratch.enter_context(TemporaryDirectory()) if out is None else out)
        context = Run(recipe, data, start, folder / WORK, ranks, lesson)
        fits = plan_fits(members, context)
        context.work.mkdir(parents=True, exist_ok=True)
        run_fits(fits, ranks)
        if ranks.is_main_process:
            model, outcomes = assemble(fits, np.column_stack(list(members.values())), context)
            inherited = saved.config.trained_on if saved else []
            ids = [id_ for part in learned for id_ in part["id"][:]]
            model.config.trained_on = sorted({*inherited, *benchmarks_among(ids, names)})
            summary = summarise(outcomes, both_classes, recipe.single_label)
            summary["rows"] |= {"extra": extra} if extra else {}
            if chosen:
                chosen.add_to(summary, outcomes)
            save_model(model, summary, folder, outcomes)
        ranks.wait_for_everyone()
        return load_model(folder)


def _processes(device: str) -> PartialState:
    """accelerate keeps the first device that it is told of, so it is made to forget that."""
    is_cpu = chosen_device(device).type == "cpu"
    AcceleratorState._reset_state(reset_partial_state=True)
    return PartialState(cpu=is_cpu, timeout=LONGEST_WAIT)


def _saved_recipe(config: PolarConfig) -> dict[str, Any] | None:
    """The recipe for new rows, of which the old rows' `not_annotated` and lesson say nothing."""
    if not config.recipe or any(
        m.get("head") == "taught" for m in config.recipe["members"].values()
    ):
        return None
    # A saved config has its keys sorted, and the blend needs the members in the model's order.
    members = config.recipe["members"]
    members = {name: members[name] for name in config.members} | members
    return config.recipe | {"members": members, "not_annotated": {}, "soft_labels_file": None}


def _saved_splits(config: PolarConfig, plan: Recipe) -> dict[str, int]:
    """The changes by which members that tune upper layers freeze as many as the saved ones did."""
    depths = [parse_config(encoder["config"]).num_hidden_layers for encoder in config.encoders]
    split = {name for name, member in plan.members.items() if member.frozen_layers}
    return {
        f"members.{head['member']}.frozen_layers": depths[head["encoder"]]
        for head in config.heads
        if head["member"] in split and head["settings"].get("upper")
    }
