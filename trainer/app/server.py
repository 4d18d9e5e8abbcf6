"""Putting the page, the HTTP API and the guards together, and listening."""

import logging
import socket
from collections.abc import Callable, Collection
from functools import partial

import uvicorn
from fastapi import FastAPI

from modeling_polar.conventions import PolarError

from ..runtime.terminal import say
from .access import Guard, chosen_key, is_loopback, site_refusal
from .http_api import api_app
from .page import Page
from .served_model import ServedModel

logger = logging.getLogger(__name__)

LOCALHOST = "127.0.0.1"
PORTS = range(7860, 7960)
# A long request would hold a stopping server for minutes.
CLOSING_SECONDS = 10


def serve(
    model: ServedModel,
    title: str,
    host: str = LOCALHOST,
    port: int | None = None,
    api_key: str | None = None,
    max_queue: int | None = None,
    allowed_hosts: Collection[str] = (),
) -> None:
    """The page without labelling, and the HTTP API."""
    if not chosen_key(api_key) and not is_loopback(host):
        logger.warning("There is no API key, so anyone who can reach this computer may use it.")
    app = api_app(model.loaded, title, api_key, max_queue)
    model.warm_up()
    run(app, Page(model, title), host, port, allowed_hosts)


def run(
    app: FastAPI,
    page: Page,
    host: str,
    port: int | None,
    allowed_hosts: Collection[str] = (),
    on_listening: Callable[[str], object] = str,
) -> None:
    """Until the process is stopped. `on_listening` is given the URL."""
    is_private = is_loopback(host)
    page.add_to(app, may_be_framed=not is_private or bool(allowed_hosts))
    app.add_middleware(Guard, partial(site_refusal, is_private, allowed_hosts))
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", timeout_graceful_shutdown=CLOSING_SECONDS
    )
    with _listener(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"The page is at {url}\nCtrl+C stops it.")
        on_listening(url)
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in PORTS if port is None else [port]:
        try:
            listener = socket.create_server((host, number), family=family)
        except (OSError, OverflowError) as error:
            cause = (getattr(error, "strerror", "") or str(error)).partition(" (")[0]
            continue
        # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    raise PolarError(
        f"The server cannot listen on {host}, port {number}: {cause}.\nGive another --port."
    )
