"""The columns that labelling adds to a table, and their cells."""

from typing import Any, NamedTuple, Self

import pyarrow as pa

from modeling_polar import PolarError
from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE
from modeling_polar.inference import Scorer, Threshold, detect_language, predictions

from ..data.columns import column_named
from ..data.languages import standard_code
from ..data.tables.table import Table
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


class ReadTexts(NamedTuple):
    """Texts with their languages: as `given`, and as `named` once identified where asked for."""

    texts: list[str]
    given: list[str]
    named: list[str]

    @classmethod
    def of(cls, config: Any, texts: list[str], given: list[str]) -> Self:
        pairs = zip(texts, given, strict=True)
        named = [
            detect_language(config, text) if code == IDENTIFY else code for text, code in pairs
        ]
        return cls(texts, given, named)


def added_cells(
    model: Scorer, read: ReadTexts, thresholds: Threshold, explain: bool
) -> list[list[Any]]:
    """For each text, a cell of each of the `added_columns`."""
    config, (texts, given, named), rows = model.config, read, []
    # Only a language that the user named is warned of, if the model lacks it.
    told = [
        code if code in (asked, *config.languages) else NO_LANGUAGE
        for asked, code in zip(given, named, strict=True)
    ]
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
