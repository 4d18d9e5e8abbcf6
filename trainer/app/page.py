"""The page of `polar serve` and `polar label`: its files, and the routes that it calls."""

import json
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE, PolarError

from ..data.glossary import glossary_entry
from ..data.languages import language_name
from ..data.licences import notice
from ..data.tables.table import cell_text
from ..reports.text_direction import text_direction
from ..runtime.terminal import shown
from ..saving.example_texts import examples_for
from ..scoring.explain import marked, reasons
from .access import PAGE_ROUTES
from .body_limits import LimitBodies
from .served_model import ServedModel
from .tasks import page_message, unless_abandoned
from .uploads import MAX_MEGABYTES, Uploads

STATIC = Path(__file__).with_name("static")
# Windows' registry, which `mimetypes` reads, may call a script plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)
UPLOADS = f"{PAGE_ROUTES}/uploads"
# Of any request but an upload. The longest text fits, with every character as \uXXXX.
MAX_BODY_BYTES = 2_000_000
SHOWN_CHARACTERS = 300


class TypedPost(BaseModel):
    text: str
    language: str = IDENTIFY


class Page:
    """`model` may be replaced while it runs. `labelling` has the routes of the labelling tab."""

    def __init__(self, model: ServedModel, title: str, labelling: APIRouter | None = None) -> None:
        self.model, self.title, self.labelling = model, title, labelling
        self.uploads = Uploads(lambda: self.model)
        # It is closed when the server stops.
        self.closing = ExitStack()
        self.closing.callback(self.uploads.close)

    def add_to(self, app: FastAPI, may_be_framed: bool) -> None:
        """In another site's frame, a visitor could be tricked into clicking on the page."""
        policy = POLICY + "; frame-ancestors 'none'" * (not may_be_framed)
        headers = {**HEADERS, "Content-Security-Policy": policy}
        for file in STATIC.iterdir():
            if file.suffix in MEDIA_TYPES:
                route = "/" if file.name == "index.html" else f"/static/{file.name}"
                response = Response(file.read_bytes(), 200, headers, MEDIA_TYPES[file.suffix])
                app.routes.append(Route(route, response, methods=["GET"]))
        routes = FastAPI(openapi_url=None, dependencies=[Depends(_check_json)])
        routes.get("/about")(self.about)
        routes.post("/score")(self.score)
        routes.include_router(self.uploads.router)
        routes.include_router(self.labelling or APIRouter())
        for kind in HTTPException, RequestValidationError, PolarError, OSError, ClientDisconnect:
            routes.add_exception_handler(kind, _refusal)
        routes.add_middleware(LimitBodies, MAX_BODY_BYTES, {UPLOADS: MAX_MEGABYTES * 2**20})
        app.mount(PAGE_ROUTES, routes)
        app.router.lifespan_context = self._lifespan

    @asynccontextmanager
    async def _lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        with self.closing:
            yield

    def about(self) -> dict[str, Any]:
        config = self.model.config
        languages = sorted((language_name(code), code) for code in config.languages)
        return {
            "title": shown(cell_text(self.title)),
            "languages": [(IDENTIFY, "Identify it"), *((code, name) for name, code in languages)],
            "examples": [text for text, _ in examples_for(config.labels)],
            "notice": notice(config.trained_on),
            "upload_megabytes": MAX_MEGABYTES,
            "has_labelling": self.labelling is not None,
        }

    async def score(self, post: TypedPost, request: Request) -> dict[str, Any]:
        work = partial(scored_post, self.model, post.text, post.language)
        return await unless_abandoned(work, request.is_disconnected)


async def _check_json(request: Request) -> None:
    """Python reads NaN and Infinity, which JSON does not have, and an answer could not hold."""
    if request.scope["path"] != UPLOADS and await request.body():
        try:
            json.dumps(await request.json(), allow_nan=False)
        except (ValueError, RecursionError):
            raise PolarError("The request is not JSON, or holds NaN or Infinity.") from None


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"The request's {'.'.join(map(str, first['loc']))} is wrong. {first['msg']}."
    else:
        message = page_message(error)
    return JSONResponse({"error": cell_text(message)}, 422)


def scored_post(model: ServedModel, text: str, language: str) -> dict[str, Any]:
    config, scorer, text = model.config, model.loaded, cell_text(text)
    [result] = scorer.predict([text], language)
    why = reasons(scorer, text, code := result["language"], result["labels"])
    thresholds = config.threshold_table(None)[config.language_id(code)]
    name = "unsure or other, so the pooled thresholds apply" if code == NO_LANGUAGE else ""
    return {
        "language": code,
        "language_name": (name or language_name(code)) if config.languages else "",
        "direction": text_direction(text, code),
        "labels": [
            glossary_entry(config, label)
            | {
                "label": label,
                "score": score,
                "threshold": threshold,
                "applies": label in result["labels"],
                "lacks": [
                    glossary_entry(config, implied)["name"]
                    for implied in config.implies.get(label, ())
                    if score >= threshold and implied not in result["labels"]
                ],
                "unsupported": label in config.unsupported.get(code, ()),
                "pieces": marked(text, why[label], SHOWN_CHARACTERS) if label in why else [],
            }
            for (label, score), threshold in zip(result["scores"].items(), thresholds, strict=True)
        ],
    }
