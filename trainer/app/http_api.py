"""The HTTP API: `GET /health`, `GET /info` and `POST /predict`."""

import asyncio
import json
import logging
import re
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from itertools import islice
from operator import attrgetter
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from modeling_polar.conventions import PolarError
from modeling_polar.inference import selected_scores
from modeling_polar.inputs import (
    EXAMPLE,
    MAX_CHARACTERS,
    MAX_TEXT_CHARACTERS,
    MAX_TEXTS,
    Call,
    TooLargeError,
    parse_request,
)

from ..data.licences import notice
from .access import Guard, chosen_key, key_refusal
from .api_reference import ERRORS, TAKES_TEXTS, Score, add_reference, responses
from .body_limits import LimitBodies
from .request_queue import MAX_QUEUED_CHARACTERS, MAX_QUEUED_TEXTS, RequestQueue
from .served_model import SharedScorer

logger = logging.getLogger(__name__)

# JSON may spell a character as \uXXXX.
MAX_BODY_BYTES = 6 * MAX_CHARACTERS
# Python holds the GIL while it reads JSON, which takes seconds for millions of small values.
MAX_VALUES = 200 * MAX_TEXTS
# A string, which may not end, or else what comes before a value.
STRING_OR_MARK = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)
SCORES = "For each text, a list of its labels and scores, from the highest score down."
INFO = "Its labels, languages, thresholds and licence notice, and the server's limits."
HEALTH = "The model is loaded. This route needs no key, and does not wait for the model."
FAILED = "The model failed on this request. The server's log has the cause."


def api_app(
    model: SharedScorer, name: str, api_key: str | None = None, max_queue: int | None = None
) -> FastAPI:
    """The app, to which a page may add routes. The key guards those too."""
    key = chosen_key(api_key)
    if max_queue is not None and max_queue < 1:
        raise PolarError(f"The queue must take at least 1 text, not {max_queue}.")
    app = FastAPI(
        generate_unique_id_function=attrgetter("name"),
        title="polar-lda",
        version=version("polar-lda"),
        docs_url=None,
        redoc_url=None,
    )
    app.state.queue = queue = RequestQueue(model, max_queue or MAX_QUEUED_TEXTS)
    description = _description(model.config, name, queue.room.max_texts)
    limits = description["limits"]

    # It takes the plain request, since the handler's parser checks the body.
    answers = responses(SCORES, list[list[Score]], limits, *ERRORS)

    @app.post("/predict", summary="Score texts", responses=answers, openapi_extra=TAKES_TEXTS)
    async def predict(request: Request) -> Response:
        try:
            queue.room.check()
            if request.query_params:
                raise PolarError(f"Parameters go into the body, and not into the URL.\n{EXAMPLE}")
            is_small = len(body := await request.body()) <= MAX_VALUES
            call = _parsed(body) if is_small else await asyncio.to_thread(_parsed, body)
            model.config.threshold_table(call.selection.get("threshold"))
            results = await queue.predictions(call, request.is_disconnected)
        except HTTPException as error:
            return _json({"error": error.detail}, error.status_code, error.headers)
        except PolarError as error:
            return _json({"error": str(error)}, 413 if isinstance(error, TooLargeError) else 422)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception:
            logger.exception("A request failed.")
            return _json({"error": FAILED}, 500)
        return _json(
            [selected_scores(model.config, result, **call.selection) for result in results]
        )

    app.post("/", include_in_schema=False)(predict)  # where an Inference Endpoint's client posts
    route: Any
    for route in app.routes[-2:]:
        route.app = LimitBodies(route.app, MAX_BODY_BYTES)

    @app.get("/info", summary="Describe the model", responses=responses(INFO, dict, limits, 401))
    async def info() -> Response:
        return _json(description)

    is_up, is_open = responses(HEALTH, dict, limits), {"security": list[Any]()}

    @app.get("/health", summary="Check the server", responses=is_up, openapi_extra=is_open)
    async def health() -> Response:
        return _json({"status": "ok"})

    add_reference(app, name, needs_key=bool(key))
    if key:
        app.add_middleware(Guard, partial(key_refusal, key))
    return app


def _description(config: Any, name: str, max_queue: int) -> dict[str, Any]:
    rows = zip(config.language_rows, config.threshold_table(None), strict=True)
    return {
        "model": name,
        "version": version("polar-lda"),
        "labels": config.labels,
        "languages": config.languages,
        "single_label": config.single_label,
        "thresholds": {code: dict(zip(config.labels, row, strict=True)) for code, row in rows},
        "unsupported": config.unsupported,
        "notice": notice(config.trained_on),
        "limits": {
            "body_bytes": MAX_BODY_BYTES,
            "texts": MAX_TEXTS,
            "characters": MAX_CHARACTERS,
            "characters_of_a_text": MAX_TEXT_CHARACTERS,
            "queued_texts": max_queue,
            "queued_characters": MAX_QUEUED_CHARACTERS,
        },
    }


def _parsed(body: bytes) -> Call:
    if len(body) > MAX_VALUES and any(islice(STRING_OR_MARK.finditer(body), MAX_VALUES, None)):
        raise TooLargeError(
            "The request is too large: it holds too many keys and values.\n"
            "Send only the texts and their languages."
        )
    try:
        return parse_request(json.loads(body))
    except PolarError:
        raise
    except (ValueError, RecursionError) as error:
        raise PolarError(f"The body is not JSON in UTF-8: {error}\n{EXAMPLE}") from None


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since a message may quote half of an emoji, which UTF-8 cannot hold."""
    return Response(json.dumps(content, separators=(",", ":")), status, headers, "application/json")
