"""Finding a table's columns by their names, and the text column by its content too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from modeling_polar.conventions import PolarError, name_key
from modeling_polar.inputs import hints_at_text, is_prose

from ..runtime.terminal import quoted
from .tables.source_file import SourceFile
from .tables.table import NoTextsError, Table, cell_text, listed
from .tables.text_choice import CERTAIN, found_text, samples_of

# The columns that are added to the rows of several files or sheets. The last four are there
# only if the files keep their texts, languages, dates or authors in different ways.
SOURCE_FILE, SOURCE_SHEET = "source_file", "source_sheet"
SOURCE_TEXT, SOURCE_LANGUAGE = "source_text", "source_language"
SOURCE_DATE, SOURCE_AUTHOR = "source_date", "source_author"


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about how to read their files. The rest is found out."""

    text_column: str | None = None
    language_column: str | None = None
    group_column: str | None = None
    labels: Sequence[str] = ()
    encoding: str = "utf-8"
    sheet: str | Sequence[str] | None = None
    # A fraction, or a number of votes, counts as 1 from here up.
    cut: float | None = None
    # Whether each row has exactly one of the labels.
    single_label: bool = False
    # What stands between two names in a cell, in place of the usual separators.
    label_separator: str | None = None
    # The `labels` as they were given for the first split. They name the ids in the others too.
    first_labels: Sequence[str] = ()
    author_column: str | None = None

    def __post_init__(self) -> None:
        if self.cut is not None and not self.cut > 0:
            raise PolarError(f"A cut lies above 0, not at {self.cut}.")
        if self.label_separator == "":
            raise PolarError(
                'A separator cannot be empty.\nFor a space: --label-separator " "',
                option="label_separator",
            )

    def expecting(self, labels: Sequence[str]) -> "ReadOptions":
        """For a split that may lack some of these labels, but not a column that lists them."""
        listing = [name for name in self.labels if name_key(name) not in map(name_key, labels)]
        return replace(self, labels=listing, group_column=None, first_labels=self.given_labels)

    @property
    def given_labels(self) -> Sequence[str]:
        return self.first_labels or self.labels

    def file(self, path: Path, name: str = "", sheet: str | None = None) -> SourceFile:
        return SourceFile(path, name or str(path), self.encoding, self.text_column, sheet)

    @property
    def sheets(self) -> list[str]:
        named = [self.sheet] if isinstance(self.sheet, str) else self.sheet or []
        return list({name_key(name): name for name in named}.values())


def column_named(table: Table, *names: str) -> int | None:
    """The column with the first of these names that the table has."""
    keys = [name_key(column) for column in table.columns]
    return next((keys.index(name_key(name)) for name in names if name_key(name) in keys), None)


def required_column(table: Table, name: str) -> int:
    """A field of JSON records may be named with the key under which they stand, or without it."""
    inside = (name_key(name).removeprefix(f"{name_key(key)}.") for key in table.records_keys)
    if (index := column_named(table, name, *inside)) is not None:
        return only_one(table, index)
    if inner := [table.columns[index] for index in fields_under(table, name)]:
        raise PolarError(
            f"{table.name} has an object in {name}, not one value.\n"
            f"Name one of its fields: {listed(inner, 40)}"
        )
    raise NoTextsError(f"{table.name} has no column {name}.\n{list_columns(table)}")


def only_one(table: Table, index: int) -> int:
    """Two columns may have one name, as long as neither is read."""
    name = name_key(table.columns[index])
    if name and (count := [*map(name_key, table.columns)].count(name)) > 1:
        raise PolarError(f"{table.name} has {count} columns named {name}.\nRename one.")
    return index


def fields_under(table: Table, name: str) -> list[int]:
    return [
        index
        for index, column in enumerate(table.columns)
        if column in table.nested and name_key(column).startswith(f"{name_key(name)}.")
    ]


def source_column(table: Table, name: str) -> int | None:
    """One that was added here. Without the file or sheet beside it, it is the user's own."""
    is_joined = column_named(table, SOURCE_FILE, SOURCE_SHEET) is not None
    return column_named(table, name) if is_joined else None


def given_column(table: Table, added: str, named: str | None) -> int | None:
    """The one that the user `named`, unless the files were joined just now and it became `added`.

    With no name it is the `added` one, if the table has that.
    """
    if (index := source_column(table, added)) is not None and (not named or table.locate):
        return index
    return required_column(table, named) if named else None


def list_columns(table: Table) -> str:
    return f"Its columns are: {listed((column.strip()[:60] for column in table.columns), 60)}"


def text_column(table: Table, read_options: ReadOptions) -> int:
    """The main one. To get a row's text, which a platform may keep in several, use `TextReader`."""
    if (index := given_column(table, SOURCE_TEXT, read_options.text_column)) is not None:
        return index
    found = found_text(samples_of(table))
    candidates = [only_one(table, index) for index in found.columns]
    names = [table.columns[index].strip() for index in candidates]
    if not names:
        raise NoTextsError(
            f"{table.name} has no column that looks like text. {list_columns(table)}\n"
            "Name one with --text-column.",
            option="text_column",
        )
    if len(names) > 1:
        raise PolarError(
            f"{table.name} has {len(names)} columns that could hold the text: "
            f"{', '.join(names[:-1])} and {names[-1]}.\n"
            f"Name one with --text-column, for example: --text-column {quoted(names[0])}",
            option="text_column",
        )
    if found.evidence < CERTAIN and _is_first_post(table, candidates[0]):
        raise PolarError(
            f"{table.name} seems to have no header: its first row holds {names[0][:60]!r}. If "
            "that is a post, add a header row above it.\n"
            "If it is a column's name, give it with --text-column.",
            option="text_column",
        )
    return candidates[0]


def _is_first_post(table: Table, text: int) -> bool:
    """Whether the text column's name is rather a post, in a file that has no header."""
    name, has_values = table.columns[text].strip(), False
    for index, other in enumerate(map(str.strip, table.columns)):
        cells = [cell for row in table.sample if (cell := cell_text(row[index]).strip())]
        if index != text and other and (other[0].isdigit() or other in cells):
            has_values = True
        elif index != text and other and cells and all(cell[0].isdigit() for cell in cells):
            return False  # a name above numbers or dates, so even a whole question is a name
    if table.export or table.schema or table.suffix in (".json", ".jsonl", ".ndjson"):
        return False
    if hints_at_text(name) or not (has_values or len(table.columns) == 1):
        return is_prose([name], 4) and not (name.endswith("?") and len(table.columns) > 1)
    return is_prose([name], 2) or name.endswith(("!", "?", "."))
