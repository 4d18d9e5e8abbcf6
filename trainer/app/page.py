"""The page of `polar serve` and `polar label`: its files, and the routes that it calls."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modeling_polar.conventions import IDENTIFY
from modeling_polar.errors import PolarError

from ..data.languages import language_name
from ..data.licences import notice
from ..models.example_texts import examples_for
from ..tables.table import cell_text
from .other_sites import PAGE_ROUTES
from .served_model import ServedModel
from .tasks import without_flags
from .typed_post import scored_post
from .uploads import MAX_MEGABYTES, Uploads

STATIC = Path(__file__).with_name("static")
# Windows' registry, which `mimetypes` reads, may call a script plain text.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)
# Of any request but an upload.
MAX_BODY_MEGABYTES = 4


class TypedPost(BaseModel):
    text: str
    language: str = IDENTIFY


class Page:
    """`model` may be replaced while it runs. `labelling` has the routes of the labelling tab."""

    def __init__(self, model: ServedModel, title: str, labelling: APIRouter | None = None) -> None:
        self.model, self.title, self.labelling = model, title, labelling
        self.uploads = Uploads(lambda: self.model)

    def add_to(self, app: FastAPI, may_be_framed: bool) -> None:
        """In another site's frame, a visitor could be tricked into clicking on the page."""
        policy = POLICY + "; frame-ancestors 'none'" * (not may_be_framed)
        for file in STATIC.iterdir():
            if file.suffix in MEDIA_TYPES:
                route = "/" if file.name == "index.html" else f"/static/{file.name}"
                app.add_route(route, _static_file(file, policy))
        routes = FastAPI(openapi_url=None)
        routes.get("/about")(self.about)
        routes.post("/score")(self.score)
        routes.include_router(self.uploads.router)
        routes.include_router(self.labelling or APIRouter())
        for kind in HTTPException, PolarError, OSError, ClientDisconnect:
            routes.add_exception_handler(kind, _refusal)
        routes.add_middleware(_LimitBodies)
        app.mount(PAGE_ROUTES, routes)

    def about(self) -> dict[str, Any]:
        config = self.model.config
        languages = sorted((language_name(code), code) for code in config.languages)
        return {
            "title": cell_text(self.title),
            "languages": [(IDENTIFY, "Identify it"), *((code, name) for name, code in languages)],
            "examples": [text for text, _ in examples_for(config.labels)],
            "notice": notice(config.trained_on),
            "upload_megabytes": MAX_MEGABYTES,
            "has_labelling": self.labelling is not None,
        }

    def score(self, post: TypedPost) -> dict[str, Any]:
        return scored_post(self.model, post.text, post.language)


def _static_file(file: Path, policy: str) -> Callable[[Request], Awaitable[Response]]:
    headers = {
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }

    async def respond(request: Request) -> Response:
        return Response(file.read_bytes(), headers=headers, media_type=MEDIA_TYPES[file.suffix])

    return respond


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": cell_text(without_flags(str(error)))}, 422)


class _LimitBodies:
    """A body that states its length is refused unread, and another as soon as it is too long."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        most = MAX_MEGABYTES if scope["path"] == f"{PAGE_ROUTES}/uploads" else MAX_BODY_MEGABYTES
        stated, size = int(dict(scope["headers"]).get(b"content-length", 0)), 0

        async def limited() -> Message:
            nonlocal size
            size += len((message := await receive()).get("body", b""))
            if max(stated, size) > most * 2**20:
                raise HTTPException(413, f"That is larger than {most} MB, which is the limit.")
            return message

        await self.app(scope, limited, send)
