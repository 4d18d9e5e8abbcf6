"""Who may use the server: whoever has its key, and no other site's page in a visitor's browser."""

import os
from base64 import b64decode
from collections.abc import Callable, Collection
from contextlib import suppress
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from modeling_polar.conventions import PolarError

VARIABLE = "POLAR_API_KEY"
REFUSAL = "This server needs its API key.\nSend the header: Authorization: Bearer KEY"
# For the second, a browser asks for a password, and sends it with all that a page then fetches.
CHALLENGES = "Bearer", 'Basic realm="Any user name, and the API key as the password"'
# The routes that only the page itself calls.
PAGE_ROUTES = "/page"
OTHER_HOST = (
    "This server answers only at localhost.\n"
    "Behind a proxy, start polar serve with the proxy's name after --allowed-host."
)
OTHER_SITE = "This server answers no page of another site."


class Guard:
    """Middleware, not a dependency of routes, since FastAPI reads a body before it runs those."""

    def __init__(self, app: ASGIApp, refusal: Callable[[Scope], JSONResponse | None]) -> None:
        self.app, self.refusal = app, refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = scope["type"] != "lifespan" and self.refusal(scope)
        await (refusal or self.app)(scope, receive, send)


def chosen_key(given: str | None) -> str | None:
    """The one that is given, or else the environment's. An empty one must not open the server."""
    key = os.environ.get(VARIABLE) if given is None else given
    if key is not None and not (key.strip() and key.isascii() and key.strip().isprintable()):
        raise PolarError(
            "The API key is empty, or has characters other than printable ASCII.\n"
            f"Give another, or for a server without one, leave out --api-key and unset {VARIABLE}."
        )
    return key and key.strip()


def key_refusal(key: str, scope: Scope) -> JSONResponse | None:
    # Digests are compared, so that the time tells nothing of the key's length either.
    has_key = compare_digest(sha256(_sent_key(scope)).digest(), sha256(key.encode()).digest())
    if has_key or scope["path"] == "/health":
        return None
    refusal = JSONResponse({"error": REFUSAL}, 401)
    for challenge in CHALLENGES:
        refusal.headers.append("WWW-Authenticate", challenge)
    return refusal


def site_refusal(is_private: bool, allowed: Collection[str], scope: Scope) -> JSONResponse | None:
    """A private server listens on this computer only, and has no names but the `allowed` ones.

    Any other name in `Host` is that of a site which has pointed its own name at this computer.
    """
    headers, names = Headers(scope=scope), {_host_name(f"//{host}") for host in allowed} - {""}

    def is_foreign(url: str) -> bool:
        return is_private and not (is_loopback(name := _host_name(url)) or name in names)

    if is_foreign(f"//{headers.get('host', '')}"):
        return JSONResponse({"error": OTHER_HOST}, 403)
    # A link to the page names no origin, and a page on this computer may call the API.
    origin, is_for_page = headers.get("origin"), scope["path"].startswith(f"{PAGE_ROUTES}/")
    if not _is_same_origin(headers) and (is_for_page or (origin and is_foreign(origin))):
        return JSONResponse({"error": OTHER_SITE}, 403)
    return None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _sent_key(scope: Scope) -> bytes:
    scheme, _, credentials = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""


def _is_same_origin(headers: Headers) -> bool:
    """A browser sends the first header only to HTTPS and to localhost. A program sends neither."""
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    host = headers.get("x-forwarded-host") or headers.get("host")
    return "origin" not in headers or headers["origin"].partition("://")[2] == host


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
