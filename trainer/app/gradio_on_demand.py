"""Gradio takes seconds to import, so its routes are loaded at the first request for one."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .served_model import ServedModel

# Gradio's Python client gives up after five silent seconds.
SILENT_SECONDS = 0.5


class GradioOnDemand:
    """Gradio's queue is stopped when `closing` is closed."""

    def __init__(self, model: ServedModel, closing: AsyncExitStack) -> None:
        self.model, self.closing = model, closing
        self.loading: asyncio.Task[ASGIApp] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loading = self.loading = self.loading or asyncio.create_task(self._load())
        if loading.done() or scope["path"] != "/config":
            app = await asyncio.shield(loading)
            await app(scope, receive, send)
            return
        # A client asks for the config first. JSON may begin with spaces, which keep it waiting.
        headers = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        while not loading.done():
            await send({"type": "http.response.body", "body": b" ", "more_body": True})
            await asyncio.wait([loading], timeout=SILENT_SECONDS)

        async def send_body(message: Message) -> None:
            if message["type"] == "http.response.body":
                await send(message)

        plain = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
        await loading.result()({**scope, "headers": plain}, receive, send_body)

    async def _load(self) -> ASGIApp:
        module = await asyncio.to_thread(import_module, ".gradio_routes", __package__)
        app = module.gradio_app(self.model)
        await self.closing.enter_async_context(app.router.lifespan_context(app))
        return app
