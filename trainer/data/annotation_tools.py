"""The exports of annotation tools, as plain tables with a row for each coder's answers.

A new tool, or a new form of its export, is one entry of `TOOLS`.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from modeling_polar.conventions import PolarError, name_key

from .answer_log import KEY
from .columns import column_named
from .label_cells import number
from .tables.table import Table, cell_text

CODER = "coder"

Record = dict[str, Any]
# A record's index, and one coder's cell for each question. A record that has none is left out.
Answers = Iterator[tuple[int, Record]]


class Tool(NamedTuple):
    name: str
    # Patterns that some column's name must each match. After `=`, one that its first cell must.
    marks: str
    answers: Callable[[list[Record]], Answers]
    # A pattern for the tool's own columns, which are neither texts nor labels.
    own: str
    # Whether the labels may also stand in columns that `answers` does not give.
    is_open: bool = False


def answered_table(table: Table) -> Table:
    """The table itself, unless it is a tool's export."""
    tool = next((tool for tool in TOOLS if _is_export(table, tool)), None)
    # A checked file keeps the columns of its posts, and has answers of its own.
    if tool is None or column_named(table, KEY) is not None:
        return table
    rows, names = list(table.rows()), _own_spellings(table, tool)
    try:
        records = [dict(zip(names, cells, strict=True)) for _, cells in rows]
        found = list(_spelled_alike(tool.answers(records)))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise PolarError(
            f"{table.name} has the columns of an export of {tool.name}, but other cells: "
            f"{error!r:.80}.\nExport it again as JSON, and leave it as it is."
        ) from None
    if not found:
        raise PolarError(
            f"{table.name} is an export of {tool.name} in which no row is answered.\n"
            "Export it again once some answers are submitted."
        )
    questions = list(dict.fromkeys(name for _, cells in found for name in cells))
    kept = {
        index: table.columns[index]
        for index, name in enumerate(names)
        if name not in questions and not re.fullmatch(tool.own, name)
    }
    plain = [
        (rows[n][0], [*(rows[n][1][index] for index in kept), *map(cells.get, questions)])
        for n, cells in found
    ]
    skipped = len(rows) - len({n for n, _ in found})
    note = f"Left out: {skipped:,} of its rows, which were skipped or have no submitted answer."
    return replace(
        table,
        columns=[*kept.values(), *questions],
        rows=lambda: iter(plain),
        schema=None,
        notes=(*table.notes, *[note] * bool(skipped)),
        made_by=tool.name,
        questions=frozenset([*questions, *(kept.values() if tool.is_open else ())]) - {CODER},
    )


def _own_spellings(table: Table, tool: Tool) -> list[str]:
    """The columns' names, with the tool's own as it spells them, as `lead_time` for `Lead Time`."""
    own = re.compile("|".join([tool.own, *(mark.split("=")[0] for mark in tool.marks.split())]))
    pairs = ((name.strip(), name_key(name).replace(" ", "_")) for name in table.columns)
    return [key if own.fullmatch(key) and not own.fullmatch(name) else name for name, key in pairs]


def _spelled_alike(answers: Answers) -> Answers:
    """Two sessions may have spelled a question or a label in two ways."""
    first: dict[str, str] = {}
    for index, cells in answers:
        empty_first = sorted(cells, key=lambda name: cells[name] != "")
        yield index, {first.setdefault(name_key(name), name): cells[name] for name in empty_first}


def _is_export(table: Table, tool: Tool) -> bool:
    names = _own_spellings(table, tool)

    def has(mark: str) -> bool:
        name, _, cell = mark.partition("=")
        return any(
            re.fullmatch(name, column)
            and (not cell or any(re.match(cell, cell_text(row[n])) for row in table.sample))
            for n, column in enumerate(names)
        )

    return all(map(has, tool.marks.split()))


def _prodigy(records: list[Record]) -> Answers:
    """A task asks about one `label`, or offers `options`. Of other labels it says nothing."""
    for index, task in enumerate(records):
        answer, chosen = task["answer"], _value(task.get("accept"))
        coder = {CODER: task.get("_annotator_id") or task.get("_session_id")}
        if (options := _value(task.get("options"))) and answer == "accept":
            ids = {name_key(str(id_)) for id_ in chosen or ()}
            cells = {_option_name(one): int(name_key(str(one["id"])) in ids) for one in options}
            yield index, coder | cells
        elif isinstance(chosen, list) and answer == "accept":
            yield index, coder | {"accept": chosen}
        elif task.get("label") and not options and answer in ("accept", "reject"):
            yield index, coder | {str(task["label"]): int(answer == "accept")}


def _option_name(option: Record) -> str:
    return option["id"] if isinstance(option["id"], str) else str(option.get("text", option["id"]))


def _label_studio_tasks(records: list[Record]) -> Answers:
    """A submitted annotation has no result for a question in which nothing was ticked."""
    found: list[tuple[int, Record]] = []
    for index, task in enumerate(records):
        for annotation in _value(task.get("annotations") or task.get("completions")) or ():
            if not annotation.get("was_cancelled") and not annotation.get("skipped"):
                cells = {
                    result["from_name"]: _cell(names)
                    for result in annotation["result"]
                    if (names := _ticked(result.get("value"))) is not None
                }
                found.append((index, cells | {CODER: annotation.get("completed_by")}))
    unticked = dict.fromkeys((name for _, cells in found for name in cells), "")
    return ((index, unticked | cells) for index, cells in found)


def _label_studio_rows(records: list[Record]) -> Answers:
    """CSV, TSV and JSON-MIN have one choice as it is, and several inside an object."""
    nested = {name.removesuffix(".choices") for name in records[0] if name.endswith(".choices")}
    questions = nested | {
        name for row in records for name, cell in row.items() if _ticked(_value(cell)) is not None
    }
    for index, row in enumerate(records):
        if cell_text(row["annotation_id"]) and number(cell_text(row.get("was_cancelled"))) != 1:
            cells = {CODER: row["annotator"]}
            for name in sorted(questions):
                names = row.get(f"{name}.choices") or _ticked(_value(row.get(name)))
                cells[name] = names or _cell(row.get(name) or "")
            yield index, cells


def _ticked(value: Any) -> list[str] | None:
    """The choices, or a taxonomy's leaves. None for any other kind of result."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(value, dict):
        return None
    return [path[-1] for path in value["taxonomy"]] if "taxonomy" in value else value.get("choices")


def _argilla(records: list[Record]) -> Answers:
    """Only responses are read, and never suggestions."""
    for index, record in enumerate(records):
        by_user = defaultdict[Any, Record](dict)
        for question, responses in _argilla_responses(record):
            for place, response in enumerate(responses):
                if response.get("status") in ("submitted", None):
                    by_user[response.get("user_id") or place][question] = _cell(response["value"])
        # The nested form has no status for a response, and a pending record's may be a draft.
        is_unsure = record.get("status") == "pending" and "_server_id" in record
        if not is_unsure or any(name.endswith(".responses.status") for name in record):
            yield from ((index, {CODER: user} | cells) for user, cells in by_user.items())


def _argilla_responses(record: Record) -> Iterator[tuple[str, list[Record]]]:
    for name, cell in record.items():
        if name.endswith(".responses") and (values := _value(cell)):
            users, states = (
                _value(record.get(f"{name}.{key}")) or [None] * len(values)
                for key in ("users", "status")
            )
            triples = zip(values, users, states, strict=True)
            given = [{"value": value, "user_id": user, "status": s} for value, user, s in triples]
            yield name.removesuffix(".responses"), given
        elif name == "responses":
            yield from ((question, given or []) for question, given in (_value(cell) or {}).items())
        elif name.startswith("responses.") or f"{name}-suggestion" in record:
            yield name.removeprefix("responses."), _value(cell) or []


def _argilla_classic(records: list[Record]) -> Answers:
    for index, record in enumerate(records):
        if record["status"] == "Validated":
            yield index, {CODER: record["annotation_agent"], "annotation": record["annotation"]}


def _doccano(records: list[Record]) -> Answers:
    """Each coder's file has every text, and no label both for "none" and for "not yet seen".

    A text counts as not seen if another coder labelled it, or if it follows the last labelled one.
    """
    labelled = {row["id"] for row in records if _value(row["label"])}
    ids = list(dict.fromkeys(row["id"] for row in records))
    last = max((place for place, id_ in enumerate(ids) if id_ in labelled), default=0)
    without = {*ids[:last]} - labelled
    for index, row in enumerate(records):
        if (names := _value(row["label"])) or row["id"] in without:
            names = names.split("#") if isinstance(names, str) and names else names or []
            yield index, {CODER: row.get("source_file"), "label": names}


def _value(cell: Any) -> Any:
    """The list or object that a CSV cell spells, as JSON or as Python prints it."""
    if isinstance(cell, str) and cell[:1] in ("[", "{"):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(cell)
    return cell


def _cell(answer: Any) -> Any:
    """A list of whole names, or else the one yes, no or number."""
    names = answer if isinstance(answer, list) else [answer]
    return names[0] if len(names) == 1 and number(cell_text(names[0])) is not None else names


ARGILLA = r"_server_id|status|.*[.-](responses|suggestion)\b.*|(responses|suggestions|vectors)\b.*"
TOOLS = (
    Tool(
        "Prodigy",
        "text answer=(accept|reject|ignore)$ label|accept",
        _prodigy,
        r"_.*|answer|label|accept|options|config\..*|score|priority|versions",
    ),
    Tool(
        "Label Studio",
        r'data(\..*)? annotations|completions=\[\{.*"result"',
        _label_studio_tasks,
        r"(?!data\b|id$).*",
    ),
    Tool(
        "Label Studio",
        "annotation_id annotator lead_time",
        _label_studio_rows,
        r"annotation_id|annotator|lead_time|(crea|upda)ted_at|was_cancelled|agreement|.*\.choices",
        is_open=True,
    ),
    Tool("Argilla", r".*\.responses", _argilla, ARGILLA),
    Tool("Argilla", r"_server_id responses(\..*)?", _argilla, ARGILLA),
    Tool("Argilla", r"external_id .*-suggestion", _argilla, ARGILLA),
    Tool(
        "Argilla",
        "annotation annotation_agent status=Validated|Default|Discarded|Edited",
        _argilla_classic,
        r"(prediction|annotation|explanation|inputs|metrics|vectors).*|status|multi_label",
    ),
    Tool("doccano", r"id text|data label comments=\[.*\]$", _doccano, "comments"),
)
