"""Requests that wait for the model. Short ones go together, and long ones take turns with them."""

import asyncio
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

from starlette.exceptions import HTTPException

from modeling_polar.inference import Prediction
from modeling_polar.inputs import MAX_CHARACTERS, MAX_TEXTS, Call

from .served_model import SharedScorer, fits_in_a_batch
from .tasks import PATIENCE_SECONDS, IsAbandoned, unless_abandoned

MAX_QUEUED_TEXTS = 4 * MAX_TEXTS
MAX_QUEUED_CHARACTERS = 2 * MAX_CHARACTERS
# Each has a thread, and the others wait for one of these to end.
LONG_AT_ONCE = 8

Outcome = list[Prediction] | Exception


class Room:
    """A count of what waits. An empty room takes any request, so that none is refused for ever."""

    def __init__(self, max_texts: int) -> None:
        self.max_texts, self.texts, self.characters = max_texts, 0, 0

    def check(self, texts: int = 1, characters: int = 0) -> None:
        if self.texts and (
            self.texts + texts > self.max_texts
            or self.characters + characters > MAX_QUEUED_CHARACTERS
        ):
            message = (
                f"The server is busy: its queue takes {self.max_texts:,} texts and "
                f"{MAX_QUEUED_CHARACTERS:,} characters.\nSend the request again in a moment."
            )
            raise HTTPException(429, message, {"Retry-After": "1"})

    def enter(self, texts: int, characters: int) -> None:
        self.check(texts, characters)
        self.texts, self.characters = self.texts + texts, self.characters + characters

    def leave(self, texts: int, characters: int) -> None:
        self.texts, self.characters = self.texts - texts, self.characters - characters


class Waiting(NamedTuple):
    call: Call
    characters: int
    since: float
    is_abandoned: IsAbandoned
    outcome: asyncio.Future[Outcome]


class RequestQueue:
    """A batch is whatever arrived while the model was busy, so a lone request waits for nothing.

    It is used from one event loop. A short request, which fits in a batch, leaves the `room` when
    its batch begins. Long ones stay in their own until they end, so they crowd no short one out.
    """

    def __init__(self, model: SharedScorer, max_texts: int) -> None:
        self.model, self.room, self.long_room = model, Room(max_texts), Room(max_texts)
        self._waiting = deque[Waiting]()
        self._thread = ThreadPoolExecutor(1, "short")
        self._long_threads = asyncio.Semaphore(LONG_AT_ONCE)
        self._draining: asyncio.Task[None] | None = None

    async def predictions(self, call: Call, is_abandoned: IsAbandoned) -> list[Prediction]:
        if not call.texts:
            return []
        characters = sum(map(len, call.texts))
        if not fits_in_a_batch(len(call.texts), characters):
            return await self._alone(call, characters, is_abandoned)
        self.room.enter(len(call.texts), characters)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(Waiting(call, characters, time.monotonic(), is_abandoned, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        if isinstance(outcome := await future, Exception):
            raise outcome
        return outcome

    async def _alone(
        self, call: Call, characters: int, is_abandoned: IsAbandoned
    ) -> list[Prediction]:
        self.long_room.enter(len(call.texts), characters)
        try:
            async with self._long_threads:
                work = partial(self.model.predict, call.texts, call.languages)
                return await unless_abandoned(work, is_abandoned)
        finally:
            self.long_room.leave(len(call.texts), characters)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            if not (batch := await self._next_batch()):
                continue
            calls = [waiting.call for waiting in batch]
            outcomes = await loop.run_in_executor(self._thread, self._outcomes, calls)
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if not waiting.outcome.cancelled():
                    waiting.outcome.set_result(outcome)

    async def _next_batch(self) -> list[Waiting]:
        batch, texts, characters = list[Waiting](), 0, 0
        while self._waiting:
            first = self._waiting[0]
            texts, characters = texts + len(first.call.texts), characters + first.characters
            if not fits_in_a_batch(texts, characters):
                break
            self._waiting.popleft()
            self.room.leave(len(first.call.texts), first.characters)
            if time.monotonic() - first.since < PATIENCE_SECONDS or not await first.is_abandoned():
                batch.append(first)
            elif not first.outcome.cancelled():
                first.outcome.set_result([])
        return batch

    def _outcomes(self, calls: list[Call]) -> list[Outcome]:
        """A batch that fails is halved, until the request that caused it stands alone."""
        texts = [text for call in calls for text in call.texts]
        languages = [language for call in calls for language in call.languages]
        try:
            results = iter(self.model.predict(texts, languages))
            return [list(islice(results, len(call.texts))) for call in calls]
        except Exception as error:
            if len(calls) == 1:
                return [error]
        half = len(calls) // 2
        return self._outcomes(calls[:half]) + self._outcomes(calls[half:])
