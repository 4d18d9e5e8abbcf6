"""The routes of the labelling tab. None of them tells a model's guess."""

from collections.abc import Sequence
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse
from pydantic import BaseModel

from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE, PolarError

from ..data.glossary import glossary_entry
from ..data.tables.table import cell_text
from ..reports.text_direction import text_direction
from ..runtime.fingerprint import fingerprint
from ..runtime.terminal import shown
from .answer_sheet import Answer, Entry
from .deliverables import Deliverables
from .labelling import Labelling, Purpose
from .live_figures import live_figures
from .page import Page
from .served_model import ServedModel
from .settling import Settling

LISTED_CHARACTERS = 280
REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


class Change(BaseModel):
    """`name` is the setting's, so that a tab left open on other posts or labels writes nothing."""

    id: str
    answer: Answer
    before: Answer
    name: str


def labelling_page(
    labelling: Labelling, model: ServedModel, purpose: Purpose, by: Sequence[str]
) -> Page:
    """A tab opens with the last purpose, at first `purpose`. `by` are the report's groups."""
    router, sheet, file = APIRouter(prefix="/labelling"), labelling.sheet, labelling.file
    checked, file.log.purpose = file.table.path, purpose
    name = fingerprint(str(checked.resolve()), sheet.labels, sheet.coder, labelling.posts.keys)
    page = Page(model, _as_text(checked.name), router)
    page.closing.callback(labelling.close)
    outputs = Deliverables(labelling, page, by)
    settling = labelling if isinstance(labelling, Settling) else None

    def described(entry: Entry, most: int | None = None) -> dict[str, Any]:
        cells = file.post_rows[entry.pick.post][1]
        text, language = labelling.posts.file.text(cells), labelling.posts.file.language(cells)
        return {
            "id": entry.id,
            "text": text[:most],
            "direction": text_direction(text[:2000], language.replace(IDENTIFY, NO_LANGUAGE)),
            "place": file.place(entry.pick.post).capitalize(),
            "answer": entry.answer,
            "disputed": _as_text(entry.disputed),
            "votes": _as_text(settling.votes(entry.pick.post)) if settling else [],
        }

    @router.get("")
    def setting() -> dict[str, Any]:
        labels = []
        for label in labelling.labels:
            one = glossary_entry(model.config, label.name)
            definition = label.description or one["definition"]
            labels.append({"name": one["name"], "definition": definition})
        return {
            "name": name,
            "file": _as_text(checked.name),
            "purpose": file.log.purpose,
            "coder": _as_text(sheet.coder),
            "is_part": sheet.is_part,
            "is_settling": bool(settling),
            "has_tasks": not labelling.is_one_of_several,
            "has_scores": labelling.scores.keys() >= {*sheet.labels},
            "labels": _as_text(labels),
        }

    @router.get("/next")
    def next_post(purpose: Purpose) -> dict[str, Any]:
        is_waiting = purpose == "training" and labelling.learning.fit is None and not sheet.is_part
        if not (entry := labelling.next(purpose)) and is_waiting and labelling.learning.error:
            raise PolarError(labelling.learning.error)
        return {"post": entry and described(entry), "is_waiting": is_waiting}

    @router.get("/answers")
    def answers() -> list[dict[str, Any]]:
        asked = {e.pick.post: e for e in reversed(labelling.entries()) if labelling.is_asked(e)}
        return [described(entry, LISTED_CHARACTERS) for entry in asked.values()]

    @router.get("/answers/{id_}")
    def one_answer(id_: str) -> dict[str, Any]:
        return described(labelling.entry(id_))

    @router.post("/answers")
    def answer(change: Change) -> dict[str, Any]:
        if change.name != name:
            raise PolarError("The server now has other posts or labels. Reload the page.")
        values = change.answer.values
        if len(values) != len(sheet.labels) or not {*values} <= {0, 1, None}:
            raise PolarError("An answer has a 1 or a 0 for each label.")
        is_saved = labelling.answer(change.id, change.answer, change.before)
        return {"is_saved": is_saved, "post": described(labelling.entry(change.id))}

    @router.get("/figures")
    def figures(purpose: Purpose) -> dict[str, Any]:
        tasks = {} if labelling.is_one_of_several else outputs.state()
        return _as_text(live_figures(labelling, purpose) | {"tasks": tasks})

    @router.post("/tasks/{kind}")
    async def start(kind: Literal["train", "report"]) -> None:
        if labelling.is_one_of_several:
            raise PolarError("That takes every coder's answers.\nUse polar label --for settling.")
        outputs.start(kind)

    @router.get("/report")
    def report() -> FileResponse:
        if labelling.is_one_of_several or not outputs.report_file.is_file():
            raise HTTPException(404, "The report has not been written.")
        headers = {"Content-Security-Policy": REPORT_POLICY, "Cache-Control": "no-store"}
        return FileResponse(outputs.report_file, headers=headers)

    return page


def _as_text(value: Any) -> Any:
    """With the control codes spelled out in each string, which may name a file or a label."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_text, value)]
    return shown(cell_text(value)) if isinstance(value, str) else value
