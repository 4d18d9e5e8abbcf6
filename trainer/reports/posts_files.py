"""A report's files: its page, its figures as JSON, its tables as CSV and its charts as SVG."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from modeling_polar.conventions import PolarError

from ..data.columns import ReadOptions, column_named
from ..data.glossary import ABOUT, HOW, WHETHER
from ..data.sources import file_table
from ..data.tables.formats import write_table
from ..labelling.contrasts import VERDICTS
from ..labelling.label_rates import ESTIMATE, FLAGGED, LEAST_CHECKED, LEAST_POSTS, Figures
from ..metrics.f1 import WEAK_F1
from ..runtime.files import atomic_write
from ..runtime.terminal import shown
from .percentages import bounds, percent, points_text, share_text
from .posts_charts import accuracy_chart, rates_chart, time_chart
from .posts_summary import day_text, main_first, mix_text

HEADINGS = {WHETHER: "Whether", ABOUT: "What about", HOW: "How"}
RATE = "of rate low high checked positives"
CHANGE = "label of adjusted {} low high more_than_chance"
COLUMNS = {
    "rates": f"label name weight {RATE}",
    "groups": f"column group posts label {RATE} small",
    "differences": "column label of higher lower difference low high more_than_chance",
    "periods": f"period start posts label {RATE} small",
    "trends": f"first last {CHANGE.format('change')}",
    "event_rates": f"date side posts label {RATE} small",
    "event": f"date {CHANGE.format('difference')}",
    "concentration": "label kind count share of_all",
    "phrases": "label language posts phrase clusters share other_share z",
    "agreement": "label alpha low high posts coders unsettled",
    "accuracy": "label measure value low high rows positives",
    "weak": "language posts label kind",
}


def write_report(figures: Figures, title: str, out: Path) -> None:
    """One HTML file, with no script and nothing to fetch."""
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "bounds": bounds, "points": points_text}
    pages.filters |= {"grouped": "{:,}".format, "share": share_text, "day": day_text}
    sections: dict[str, list[str]] = {heading: [] for heading in HEADINGS.values()}
    for label, found in figures["labels"].items():
        sections.setdefault(HEADINGS.get(found["question"], "Other labels"), []).append(label)
    html = pages.get_template("report.html").render(
        figures,
        title=title,
        sections={heading: labels for heading, labels in sections.items() if labels},
        main=next(iter(main_first(figures)), None),
        mix=mix_text(figures),
        time_chart=time_chart,
        accuracy_chart=accuracy_chart,
        verdicts=VERDICTS,
        weak_f1=WEAK_F1,
        least_posts=LEAST_POSTS,
        least_checked=LEAST_CHECKED,
    )
    _write_text(shown(html), out)


def write_json(figures: Figures, out: Path) -> None:
    _write_text(json.dumps(figures, indent=1, ensure_ascii=False, allow_nan=False) + "\n", out)


def check_folder(folder: Path) -> None:
    """Only an earlier report's tables are replaced, so no posts or answers can be."""
    if folder.exists() and not folder.is_dir():
        raise PolarError(f"{folder} is a file.\nName a folder, for example: --tables tables")
    for name, columns in COLUMNS.items():
        if (file := folder / f"{name}.csv").exists():
            older = file_table(file, ReadOptions())
            if any(column_named(older, column) is None for column in columns.split()):
                raise PolarError(
                    f"{file} holds another kind of table, which would be lost.\n"
                    "Name another folder, for example: --tables tables"
                )


def write_tables(figures: Figures, folder: Path) -> None:
    """A table with no rows is not written, and an earlier report's is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = _tables(figures)
    for name in COLUMNS:
        file, columns = folder / f"{name}.csv", COLUMNS[name].split()
        if rows := tables[name]:
            schema = pa.schema([(column, pa.string()) for column in columns])
            write_table(file, schema, ([row.get(column) for column in columns] for row in rows))
        else:
            file.unlink(missing_ok=True)
    taken = set[str]()
    for title, chart in _charts(figures):
        name = stem = "-".join(re.findall(r"\w+", title.lower()))[:60]
        while name in taken:
            name = f"{stem}-{len(taken)}" if name == stem else f"{name}x"
        taken.add(name)
        _write_text(chart, folder / f"{name}.svg")


def _tables(figures: Figures) -> dict[str, list[Figures]]:
    """A row may have more keys than its table has columns."""
    tables = defaultdict[str, list[Figures]](list)
    for label, found in figures["labels"].items():
        for name, rows in _of_label(found, figures["weight"]).items():
            tables[name] += [row | {"label": label} for row in rows]
    for column, found in figures["groups"].items():
        tables["groups"] += _parts("group", found["values"], column=column)
        tables["differences"] += _contrasts(found, "differences", column=column)
    if time := figures["time"]:
        tables["periods"] += _parts("period", time["periods"])
        tables["trends"] += _contrasts(time, "trends", first=time["first"], last=time["last"])
    if event := figures["event"]:
        tables["event_rates"] += _parts("side", event["values"], date=event["date"])
        tables["event"] += _contrasts(event, "differences", date=event["date"])
    for found in figures["weak"]:
        for kind in "unsupported", "weak":
            tables["weak"] += [found | {"label": label, "kind": kind} for label in found[kind]]
    return tables


def _of_label(found: Figures, weight: str | None) -> dict[str, list[Figures]]:
    name, tops, accuracy, measures = found["name"], found["concentration"], found["accuracy"], []
    for measure in ("precision", "recall", "f1", "calibration_error") if accuracy else ():
        figure = one if isinstance(one := accuracy[measure], dict) else {"rate": one}
        measures.append(accuracy | figure | {"measure": measure, "value": figure["rate"]})
    unweighted = _rates(found["unweighted"] or {}, name=name)
    return {
        "rates": _rates(found, name=name, weight=weight) + unweighted,
        "concentration": [top | {"kind": kind} for kind, top in (tops or {}).items() if top],
        "phrases": [one | phrase for one in found["phrases"] for phrase in one["phrases"]],
        "agreement": [found["agreement"]] if found["agreement"] else [],
        "accuracy": measures,
    }


def _rates(cell: Figures, **own: object) -> list[Figures]:
    return [own | cell[basis] | {"of": basis} for basis in (ESTIMATE, FLAGGED) if cell.get(basis)]


def _parts(kind: str, parts: list[Figures], **own: str) -> Iterator[Figures]:
    for part in parts:
        known = part | own | {kind: part["name"]}
        for label, cell in part["labels"].items():
            yield from _rates(cell, **known, label=label, small=cell["small"])


def _contrasts(found: Figures, key: str, **own: str) -> Iterator[Figures]:
    for contrast in found[key] + found[f"flagged_{key}"]:
        for is_adjusted, one in (False, contrast), (True, contrast.get("adjusted")):
            if one:
                verdict = {"more_than_chance": one[VERDICTS[contrast["of"]]]}
                yield contrast | one | own | verdict | {"adjusted": is_adjusted}


def _charts(figures: Figures) -> Iterator[tuple[str, str]]:
    labels = {label: found for label, found in figures["labels"].items() if found["shown"]}
    rates = [(found["name"], found) for found in labels.values()]
    yield "rates", rates_chart(rates, [ESTIMATE, FLAGGED])
    basis = ESTIMATE if figures["checked"] else FLAGGED
    cuts = {f"by {column}": found["values"] for column, found in figures["groups"].items()}
    cuts |= {"event": figures["event"]["values"]} if figures["event"] else {}
    for label, found in labels.items():
        for cut, parts in cuts.items() if found[basis] else ():
            rates = [(part["name"], part["labels"][label]) for part in parts]
            yield f"{cut} {label}", rates_chart(rates, [basis])
        if figures["time"] and found[basis]:
            yield f"time {label}", time_chart(figures["time"], label, basis)
        if found["accuracy"]:
            yield f"accuracy {label}", accuracy_chart(found["accuracy"])


def _write_text(text: str, out: Path) -> None:
    with atomic_write(out) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
