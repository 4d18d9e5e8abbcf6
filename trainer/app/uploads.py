"""The routes of uploaded files. Only whoever sent a file knows its id."""

import asyncio
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse

from ..runtime.terminal import shown
from .file_job import Choices, FileJob
from .served_model import ServedModel

MAX_MEGABYTES = 200
MAX_UPLOADS = 20
# Since the page last asked for the file, or since the work on it ended.
KEPT_SECONDS = 3600
SWEEP_SECONDS = 60
NAME_BYTES = 150
GONE = "The file is no longer on the server. Choose it again."
BUSY = "The server is busy with other files. Try again in a while."


@dataclass
class Upload:
    folder: TemporaryDirectory[str]
    job: FileJob
    used: float


class Uploads:
    """The routes run in the event loop, so a double click's two requests cannot overlap."""

    def __init__(self, model: Callable[[], ServedModel]) -> None:
        self.model, self.kept, self.arriving = model, dict[str, Upload](), 0
        self.router = router = APIRouter(prefix="/uploads")
        router.post("")(self.receive)
        router.get("/{id_}")(self.state)
        router.delete("/{id_}")(self.delete)
        router.post("/{id_}/choices")(self.choose)
        router.post("/{id_}/start")(self.start)
        router.post("/{id_}/stop")(self.stop)
        router.get("/{id_}/{name}")(self.download)

    async def receive(self, name: str, request: Request) -> dict[str, Any]:
        """Only a file that has arrived whole takes another's place."""
        if self.arriving >= MAX_UPLOADS:
            raise HTTPException(503, BUSY)
        folder = TemporaryDirectory(ignore_cleanup_errors=True)
        self.arriving += 1
        try:
            with (file := Path(folder.name, _safe_name(name))).open("wb") as written:
                async for part in request.stream():
                    written.write(part)
            self._make_room()
        except BaseException:
            folder.cleanup()
            raise
        finally:
            self.arriving -= 1
        job = FileJob(file, Choices(), self.model())
        self.kept[id_ := secrets.token_urlsafe()] = Upload(folder, job, monotonic())
        self._sweep(id_)
        return await self.state(id_)

    async def state(self, id_: str) -> dict[str, Any]:
        return {"id": id_, **self._job(id_).state()}

    async def choose(self, id_: str, choices: Choices) -> dict[str, Any]:
        """Another encoding or sheet has other columns, so the text column is found anew."""
        (earlier := self._job(id_)).task.stopping.set()
        if (choices.encoding, choices.sheet) != (earlier.choices.encoding, earlier.choices.sheet):
            choices.column = ""
        self.kept[id_].job = FileJob(earlier.file, choices, self.model(), earlier.menus)
        return await self.state(id_)

    async def start(self, id_: str) -> dict[str, Any]:
        self._job(id_).start()
        return await self.state(id_)

    async def stop(self, id_: str) -> dict[str, Any]:
        if (task := self._job(id_).task).is_running:
            task.stopping.set()
        return await self.state(id_)

    async def download(self, id_: str, name: str) -> FileResponse:
        for file in [*self._job(id_).downloads]:
            if file.name == name:
                return FileResponse(file, filename=name)
        raise HTTPException(404, GONE)

    async def delete(self, id_: str) -> None:
        if id_ in self.kept:
            self._remove(id_)

    def close(self) -> None:
        """A thread that is inside the model when Python ends would abort the process."""
        tasks = [upload.job.task for upload in self.kept.values()]
        for id_ in [*self.kept]:
            self._remove(id_)
        for task in tasks:
            task.wait()

    def _job(self, id_: str) -> FileJob:
        if not (upload := self.kept.get(id_)):
            raise HTTPException(404, GONE)
        upload.used = monotonic()
        return upload.job

    def _make_room(self) -> None:
        if len(self.kept) >= MAX_UPLOADS:
            idle = [id_ for id_, upload in self.kept.items() if not upload.job.task.is_running]
            if not idle:
                raise HTTPException(503, BUSY)
            self._remove(min(idle, key=lambda id_: self.kept[id_].used))

    def _remove(self, id_: str) -> None:
        upload = self.kept.pop(id_)
        upload.job.task.stopping.set()
        upload.folder.cleanup()

    def _sweep(self, id_: str) -> None:
        if upload := self.kept.get(id_):
            upload.used = monotonic() if upload.job.task.is_running else upload.used
            if monotonic() - upload.used >= KEPT_SECONDS:
                self._remove(id_)
            asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep, id_)


def _safe_name(name: str) -> str:
    """One that any file system takes. Its end tells the format, so a long one loses its start."""
    kept = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", shown(name)).encode(errors="replace")
    return kept[-NAME_BYTES:].decode(errors="ignore").strip(". ") or "posts"
