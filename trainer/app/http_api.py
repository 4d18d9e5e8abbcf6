"""The HTTP API: `GET /health`, `GET /info` and `POST /predict`."""

import json
import logging
from importlib.metadata import version
from threading import Lock
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from modeling_polar.errors import PolarError
from modeling_polar.pipeline_calls import (
    EXAMPLE,
    MAX_CHARACTERS,
    MAX_TEXTS,
    Call,
    TooLargeError,
    parse_request,
    selected_scores,
)
from modeling_polar.tokenization import MAX_TEXT_CHARACTERS

from ..data.licences import notice
from .api_key import RequireKey, chosen_key
from .api_reference import add_reference
from .request_queue import MAX_QUEUED_CHARACTERS, MAX_QUEUED_TEXTS, QueueFullError, RequestQueue

logger = logging.getLogger(__name__)

# JSON may spell a character as \uXXXX.
MAX_BODY_BYTES = 6 * MAX_CHARACTERS
FAILED = "The model failed on this request. The server's log has the cause."


def api_app(
    model: Any, name: str, api_key: str | None = None, max_queue: int | None = None
) -> FastAPI:
    """The app, to which a page may add routes. The key guards those too.

    A tokenizer is not safe under concurrent calls, so whatever else uses the model must hold the
    lock `app.state.turn` meanwhile.
    """
    key = chosen_key(api_key)
    if max_queue is not None and max_queue < 1:
        raise PolarError(f"The queue must take at least 1 text, not {max_queue}.")
    app = FastAPI(openapi_url=None)
    app.state.turn = Lock()
    app.state.queue = queue = RequestQueue(model, app.state.turn, max_queue or MAX_QUEUED_TEXTS)
    description = _description(model.config, name, queue.max_texts)

    async def predict(request: Request) -> Response:
        try:
            queue.check_room()
            call = _parsed(await _body(request))
            results = await queue.predictions(call, request.is_disconnected)
        except QueueFullError as error:
            return _json({"error": str(error)}, 429, {"Retry-After": "1"})
        except PolarError as error:
            return _json({"error": str(error)}, 413 if isinstance(error, TooLargeError) else 422)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception:
            logger.exception("A request failed.")
            return _json({"error": FAILED}, 500)
        return _json([selected_scores(result, **call.selection) for result in results])

    async def health(request: Request) -> Response:
        return _json({"status": "ok"})

    async def info(request: Request) -> Response:
        return _json(description)

    # Plain routes, since the handler's parser checks the body, and FastAPI's would be a second one.
    app.add_route("/predict", predict, ["POST"])
    app.add_route("/health", health)
    app.add_route("/info", info)
    add_reference(app, description, needs_key=bool(key))
    if key:
        app.add_middleware(RequireKey, key=key, open_paths={"/health"})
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


async def _body(request: Request) -> bytearray:
    """A body that states its length is refused unread, and another as soon as it is too long."""
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for part in request.stream():
        body += part
        _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLargeError(
            f"The request is too large: the limit is {MAX_BODY_BYTES:,} bytes.\nSend it in parts."
        )


def _parsed(body: bytearray) -> Call:
    try:
        return parse_request(json.loads(body))
    except PolarError:
        raise
    except (ValueError, RecursionError) as error:
        raise PolarError(f"The body is not JSON in UTF-8: {error}\n{EXAMPLE}") from None


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a message may quote half of an emoji, which UTF-8 cannot hold."""
    return Response(json.dumps(content, separators=(",", ":")), status, headers, "application/json")
