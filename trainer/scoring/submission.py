"""The zip that POLAR's or BRIGHTER's scorer takes: ids and decisions for each language."""

import io
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from modeling_polar.conventions import PolarError
from modeling_polar.inference import ScoringBar, predictions

from ..data.benchmarks import competition_labels
from ..data.columns import ReadOptions, required_column
from ..data.languages import standard_code
from ..data.sources import required_split
from ..data.tables.formats import write_text
from ..data.tables.table import cell_text
from ..data.texts import TextReader
from ..data.what_was_read import describe_tables
from ..runtime.files import atomic_write
from ..runtime.progress import progress_bar
from .loader import load_model

logger = logging.getLogger(__name__)


@dataclass
class Entry:
    """One file of a submission."""

    language: str
    name: str
    labels: list[str]
    ids: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def read_entries(
    data: str, split: str, subtask: int | None, read_options: ReadOptions, languages: Sequence[str]
) -> list[Entry]:
    """The split's rows in the languages of POLAR's `subtask`, or with None in BRIGHTER's."""
    labels_of = competition_labels(subtask)
    folder = "track_a" if subtask is None else f"subtask_{subtask}"
    wanted = set(map(standard_code, languages))
    entries: dict[str, Entry] = {}
    readers = []
    for table in required_split(data, split, read_options, languages, to_submit=True):
        id_, text = required_column(table, "id"), TextReader(table, read_options)
        readers.append(text)
        for place, cells in table.rows():
            code = standard_code(text.language(cells) or table.language)
            if wanted and code not in wanted:
                continue
            if code not in labels_of:
                raise PolarError(
                    f"{table.place(place)} is in the language {code}, which {folder} does not "
                    f"have.\nName a file {split}/<language>.csv, with one of: "
                    f"{', '.join(labels_of)}. For POLAR, give --subtask."
                )
            if not cell_text(cells[id_]).strip():
                raise PolarError(f"{table.place(place)} has no id.\nThe scorer matches rows by it.")
            if labels_of[code]:
                name = f"{folder}/pred_{code}.csv"
                entry = entries.setdefault(code, Entry(code, name, labels_of[code]))
                entry.ids.append(cell_text(cells[id_]).strip())
                entry.texts.append(text(cells))

    if (absent := wanted - set(entries)) or not entries:
        where = ", ".join(sorted(absent)) or "any language"
        raise PolarError(f"{data} has no {split} rows for {folder} in {where}.")
    for entry in entries.values():
        [(repeated, count)] = Counter(entry.ids).most_common(1)
        if count > 1:
            raise PolarError(f"{count} rows in {entry.language} have the id {repeated}.")
    texts = [text for entry in entries.values() for text in entry.texts]
    logger.info(describe_tables(readers, len(texts), texts[0]))
    return list(entries.values())


def write_submission(
    entries: list[Entry], model: str | os.PathLike | None, precision: str, device: str, out: Path
) -> None:
    if out.suffix.lower() != ".zip" or out.is_dir():
        raise PolarError(f"{out} is not a name for a zip file.\nFor example: --out submission.zip")
    loaded = load_model(model, precision, device)
    loaded.config.drop_rules()
    spelling = {name: loaded.config.label_named(name) for e in entries for name in e.labels}
    with (
        ScoringBar(
            loaded, progress_bar("Labelling", sum(len(entry.ids) for entry in entries), "texts")
        ) as bar,
        atomic_write(out) as temporary,
        ZipFile(temporary, "w", ZIP_DEFLATED) as archive,
    ):
        for entry in entries:
            results, rows = predictions(loaded, entry.texts, entry.language, None), []
            for id_, result in zip(entry.ids, results, strict=True):
                rows.append([id_, *(int(spelling[n] in result["labels"]) for n in entry.labels)])
                bar.update()
            write_text(file := io.StringIO(), ".csv", ["id", *entry.labels], rows)
            archive.writestr(entry.name, file.getvalue())
