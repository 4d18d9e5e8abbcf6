"""Tables as one `datasets.Dataset` of `id`, `text`, `language`, `group` and `labels`.

`labels` maps each label's name to 1, 0 or None, which is unknown. Where rows of one text were
joined, `disputed` names the labels on which they differed.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from datasets import Dataset

from modeling_polar.conventions import UNKNOWN, PolarError, name_key

from .agreed_answers import merged_answers
from .annotation_tools import answered_table
from .answer_log import CODER, KEY
from .checked_file import CHANCE, CheckedFile
from .columns import ReadOptions, column_named, fields_under, list_columns, required_column
from .label_columns import coder_column
from .labels import TableLabels, check_count, check_negatives, one_label_a_row, read_labels
from .languages import standard_code
from .repeated_rows import merged_rows
from .tables.table import Row, Table, cell_text
from .texts import NO_TEXT, TextReader
from .what_was_read import describe_labels, describe_left_out, describe_posts, describe_tables

logger = logging.getLogger(__name__)


class Labelled(NamedTuple):
    corpus: Dataset
    # Whether the labels came as one class id a row, which makes the task single-label.
    are_classes: bool


def read_corpus(
    tables: Sequence[Table], read_options: ReadOptions, expected: Sequence[str] = ()
) -> Dataset:
    """Read the labels that `read_options` names, or else all that are found, and say what was read.

    `expected` labels are read as well, and then no others are looked for. They may be absent.
    """
    return read_labelled(tables, read_options, expected).corpus


def read_labelled(
    tables: Sequence[Table],
    read_options: ReadOptions,
    expected: Sequence[str] = (),
    describe: bool = True,
) -> Labelled:
    tables = [*map(answered_table, tables)]
    if any(table.made_by == "Argilla" for table in tables):
        questions = [name.removesuffix(".responses") for name in read_options.labels]
        read_options = replace(read_options, labels=questions)
    fields = {name: list[str]() for name in ("id", "text", "language", "group", "own_id", "coder")}
    texts = [TextReader(table, read_options) for table in tables]
    wanted = [*read_options.labels, *expected]
    found_rows = [_read_texts(text, wanted, fields) for text in texts]
    places = [(t, n) for t, (rows, _) in zip(tables, found_rows, strict=True) for n, _ in rows]
    if not fields["text"]:
        raise PolarError(f"{tables[0].name} has no rows with a text.")

    if describe:
        logger.info(describe_tables(texts, len(places), fields["text"][0]))
    parts = [
        read_labels(table, rows, wanted, taken, read_options)
        for table, (rows, taken) in zip(tables, found_rows, strict=True)
    ]

    found = {name_key(name): name for part in reversed(parts) for name in part.named}
    order = dict.fromkeys(name_key(name) for part in parts for name in part.named)
    names = _chosen_labels(tables[0], [found[key] for key in order], read_options, expected, parts)
    check_count(names, tables[0].name)
    if expected and (others := [found[key] for key in order if key not in {*map(name_key, names)}]):
        logger.warning(
            f"{tables[0].name} names labels that the model lacks, which are ignored: "
            f"{', '.join(others[:10])}"
        )

    matrix = np.concatenate([part.matrix(names) for part in parts])
    values = dict(zip(names, matrix.T, strict=True))
    ids, coders = fields.pop("own_id"), fields.pop("coder")
    are_classes = all(part.are_classes for part in parts)
    # Each row of a checked file has a chance of its own, and two answers there are a conflict.
    is_checked = any(column_named(table, KEY, CHANCE) is not None for table in tables)
    are_names = all(part.column for part in parts)
    is_single = read_options.single_label or are_classes
    if not is_checked and (posts := merged_rows(fields, ids, coders, matrix, are_names, is_single)):
        fields = {name: [cells[row] for row in posts.rows] for name, cells in fields.items()}
        fields["disputed"] = [", ".join(compress(names, row)) for row in posts.disputed]
        values = dict(zip(names, posts.labels.T, strict=True))
        places = [places[row] for row in posts.rows]
        if describe:
            logger.info(describe_posts(len(posts.rows), sum(map(bool, fields["disputed"]))))
    if read_options.single_label:
        values = one_label_a_row(values, lambda row: places[row][0].place(places[row][1]))
    if any(all(column_named(t, name) is not None for name in (KEY, CODER)) for t in tables):
        files = [*map(CheckedFile, tables)]
        kept = [
            [n for n, (_, cells) in enumerate(file.rows) if text(cells).strip()]
            for file, text in zip(files, texts, strict=True)
        ]
        values = merged_answers(files, kept, values)
    if describe:
        logger.info(describe_labels(values, parts))
    if describe and (left_out := describe_left_out(parts)):
        logger.log(logging.INFO if expected else logging.WARNING, left_out)
    check_negatives(values, tables[0].name if len(tables) == 1 else "The data", not expected)
    return Labelled(new_corpus(fields, values), are_classes)


def new_corpus(fields: Mapping[str, list[str]], labels: Mapping[str, np.ndarray]) -> Dataset:
    """From the four columns of strings, and each label's values."""
    arrays = [pa.array(column, mask=column == UNKNOWN) for column in labels.values()]
    return Dataset(pa.table({**fields, "labels": pa.StructArray.from_arrays(arrays, list(labels))}))


def label_names(corpus: Dataset) -> list[str]:
    return list(corpus.features["labels"])


def label_matrix(corpus: Dataset, names: Sequence[str]) -> np.ndarray:
    """[rows, names] of 1, 0 and UNKNOWN. Labels match by name, in any order and letter case."""
    if not len(corpus):
        return np.empty((0, len(names)), np.int8)
    labels = corpus.with_format("arrow")[:]["labels"].combine_chunks()
    spellings = {name_key(name): name for name in label_names(corpus)}
    matrix = np.full((len(corpus), len(names)), UNKNOWN, np.int8)
    for column, key in enumerate(map(name_key, names)):
        if key in spellings:
            matrix[:, column] = labels.field(spellings[key]).fill_null(UNKNOWN).to_numpy()
    return matrix


def in_languages(corpus: Dataset, languages: Sequence[str], required: bool = True) -> Dataset:
    """The rows in these languages, or all rows if none is named."""
    codes = corpus["language"][:]
    for typed in languages:
        if required and standard_code(typed) not in codes:
            raise PolarError(
                f"The data has no rows in the language {typed}.\n"
                f"Its languages are: {', '.join(sorted(set(codes)))}"
            )
    wanted = np.isin(codes, [standard_code(typed) for typed in languages])
    return corpus.select(np.flatnonzero(wanted)) if languages else corpus


def _read_texts(
    text: TextReader, wanted: Sequence[str], fields: dict[str, list[str]]
) -> tuple[list[Row], set[int | None]]:
    """Add the rows with a text to `fields`. Returns them, and the columns used."""
    table, read_options = text.table, text.read_options
    group = required_column(table, read_options.group_column) if read_options.group_column else None
    known = table.export.columns(table.export.platform.id) if table.export else []
    id_, coder = next(iter(known), column_named(table, "id")), coder_column(table, wanted)

    rows = []
    for place, cells in table.rows():
        if not (post := text.counted(cells)).strip():
            continue
        rows.append((place, [*cells]))
        for name, index in {"own_id": id_, "group": group, "coder": coder}.items():
            fields[name].append("" if index is None else cell_text(cells[index]).strip())
        fields["id"].append(str(place) if id_ is None else cell_text(cells[id_]))
        fields["text"].append(post)
        fields["language"].append(standard_code(text.language(cells) or table.language))
    if skipped := text.remarks[NO_TEXT]:
        logger.warning(f"{table.name} has no text in {skipped} of its rows, which are left out.")
    # In a tool's export, the other columns came with the texts.
    allowed = {*map(name_key, [*(table.questions or table.columns), *read_options.labels])}
    others = (index for index, name in enumerate(table.columns) if name_key(name) not in allowed)
    return rows, {*text.columns, *text.language_columns, group, id_, *others}


def _chosen_labels(
    table: Table,
    found: list[str],
    read_options: ReadOptions,
    expected: Sequence[str],
    parts: Sequence[TableLabels],
) -> list[str]:
    by_key, asked = {name_key(name): name for name in found}, read_options.labels
    names = found if not expected else []
    holders = [*table.columns, *(part.column.rpartition(".")[2] for part in parts)]
    if (
        len(asked) == 1
        and name_key(asked[0]) not in by_key
        and (name_key(asked[0]) in map(name_key, holders) or fields_under(table, *asked))
    ):
        names = found  # what was asked for is the column of names, or the object of labels
    elif asked:
        for name in asked:
            if name_key(name) not in by_key:
                near = get_close_matches(name, [*found, *map(str.strip, table.columns)], n=1)
                hint = f"Did you mean {near[0]}?" if near else list_columns(table)
                raise PolarError(f"{table.name} has no label {name}.\n{hint}")
        names = [by_key[name_key(name)] for name in asked]
    if not names and not expected:
        left_out = f"{described}\n" if (described := describe_left_out(parts)) else ""
        raise PolarError(
            f"{table.name} has no labels. {list_columns(table)}\n{left_out}"
            "Give each label a 0/1 column, or name the column that lists them: --labels COLUMN. "
            "For counts of votes, name their columns, and say how many make a 1, as in --cut 2",
            option="labels",
        )
    return list({name_key(name): name for name in [*names, *expected]}.values())
