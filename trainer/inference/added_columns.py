"""The columns that labelling adds to a table, and their cells."""

from typing import Any

import pyarrow as pa

from modeling_polar import PolarError
from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE
from modeling_polar.inference import Scorer, Threshold, predictions
from modeling_polar.language_detection import detect_language

from ..data.columns import column_named
from ..data.languages import standard_code
from ..tables.table import Table
from .explain import SHOWN, reasons

# The language that was given or detected, whether or not the model has settings for it.
TEXT_LANGUAGE = "pred_text_language"


def added_columns(model: Scorer, table: Table, explain: bool) -> list[tuple[str, pa.DataType]]:
    """Their names and types. The table may have none of those names."""
    config = model.config
    added = [("pred_language", pa.string())]
    for label in config.labels:
        added += [(f"score_{label}", pa.float64()), (f"pred_{label}", pa.int8())]
    added += [("pred_label", pa.string())] if config.single_label else []
    added += [(f"why_{label}", pa.string()) for label in config.labels if explain]
    added += [(TEXT_LANGUAGE, pa.string())] if config.languages else []
    names = [name for name, _ in added]
    for name in names:
        if column_named(table, name) is not None or names.count(name) > 1:
            raise PolarError(
                f"{table.name} already has a column {name}, where a prediction would go.\n"
                "Rename or remove that column."
            )
    return added


def added_cells(
    model: Scorer,
    texts: list[str],
    languages: list[str],
    thresholds: Threshold,
    explain: bool,
) -> list[list[Any]]:
    """For each text, a cell of each of the `added_columns`."""
    config, named, told, rows = model.config, [], [], []
    for text, given in zip(texts, languages, strict=True):
        named.append(code := detect_language(config, text) if given == IDENTIFY else given)
        # Only a language that the user named is warned of, if the model lacks it.
        told.append(code if code in (given, *config.languages) else NO_LANGUAGE)
    results = predictions(model, texts, told, thresholds)
    for text, code, result in zip(texts, named, results, strict=True):
        added: list[Any] = [result["language"]]
        for label, score in result["scores"].items():
            added += [round(score, 6), int(label in result["labels"])]
        if config.single_label:
            added.append(next(iter(result["labels"]), None))
        if explain:
            why = reasons(model, text, result["language"], result["labels"])
            shown = (why.get(label, [])[:SHOWN] for label in result["scores"])
            added += [", ".join(reason.word for reason in found) for found in shown]
        if config.languages:
            is_pooled = result["language"] == NO_LANGUAGE
            added.append(standard_code(code) if is_pooled else result["language"])
        rows.append(added)
    return rows
