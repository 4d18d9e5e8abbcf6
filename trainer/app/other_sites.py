"""Keeping other sites' pages, which a visitor's browser may have open, away from the server."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# The routes that only the page itself calls.
PAGE_ROUTES = "/page"
OTHER_HOST = (
    "This server answers only at localhost.\n"
    "Behind a proxy, start polar serve with the proxy's name after --allowed-host."
)
OTHER_SITE = "This server answers no page of another site."


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class RefuseOtherSites:
    """A private server listens on this computer only, and has no names but its `allowed_hosts`.

    Any other name in `Host` is that of a site which has pointed its own name at this computer.
    """

    def __init__(self, app: ASGIApp, is_private: bool, allowed_hosts: Collection[str]) -> None:
        self.app, self.is_private = app, is_private
        self.allowed_hosts = {_host_name(f"//{host}") for host in allowed_hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = scope["type"] != "lifespan" and self._refusal(scope["path"], Headers(scope=scope))
        await (JSONResponse({"error": refusal}, 403) if refusal else self.app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> str | None:
        if self.is_private and not self._is_own(f"//{headers.get('host', '')}"):
            return OTHER_HOST
        if _is_same_origin(headers):
            return None
        if path.startswith(f"{PAGE_ROUTES}/"):
            return OTHER_SITE
        # A link to the page names no origin, and a page on this computer may call the API.
        origin = headers.get("origin")
        return OTHER_SITE if self.is_private and origin and not self._is_own(origin) else None

    def _is_own(self, url: str) -> bool:
        return is_loopback(name := _host_name(url)) or name in self.allowed_hosts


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
