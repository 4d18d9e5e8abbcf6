"""Requests that wait for the model, and go through it together."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, NamedTuple

from modeling_polar.inference import Prediction
from modeling_polar.pipeline_calls import MAX_CHARACTERS, MAX_TEXTS, Call

MAX_QUEUED_TEXTS = 4 * MAX_TEXTS
MAX_QUEUED_CHARACTERS = 2 * MAX_CHARACTERS
# A request joins a batch only within these, so that a short one waits for no long one behind it.
BATCH_TEXTS = 256
BATCH_CHARACTERS = 50_000
# After this long in the queue, a request's client may have given up.
PATIENCE_SECONDS = 1.0

Outcome = list[Prediction] | Exception


class QueueFullError(Exception):
    """The request may be sent again later."""


class Waiting(NamedTuple):
    call: Call
    characters: int
    since: float
    is_abandoned: Callable[[], Awaitable[bool]]
    outcome: asyncio.Future[Outcome]


class RequestQueue:
    """A batch is whatever arrived while the model was busy, so a lone request waits for nothing.

    It is used from one event loop. The model runs in a thread of its own, while that holds `turn`.
    `texts` and `characters` count what waits, without the batch that is being scored.
    """

    def __init__(self, model: Any, turn: AbstractContextManager[Any], max_texts: int) -> None:
        self.model, self.turn, self.max_texts = model, turn, max_texts
        self.texts = self.characters = 0
        self._waiting = deque[Waiting]()
        self._thread = ThreadPoolExecutor(1, "model")
        self._draining: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._draining is not None and not self._draining.done()

    def check_room(self, texts: int = 1, characters: int = 0) -> None:
        """An empty queue takes any request, so that none is refused for ever."""
        if self._waiting and (
            self.texts + texts > self.max_texts
            or self.characters + characters > MAX_QUEUED_CHARACTERS
        ):
            raise QueueFullError(
                f"The server is busy: its queue takes {self.max_texts:,} texts and "
                f"{MAX_QUEUED_CHARACTERS:,} characters.\nSend the request again in a moment."
            )

    async def predictions(
        self, call: Call, is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[Prediction]:
        if not call.texts:
            return []
        characters = sum(map(len, call.texts))
        self.check_room(len(call.texts), characters)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(Waiting(call, characters, time.monotonic(), is_abandoned, future))
        self.texts, self.characters = self.texts + len(call.texts), self.characters + characters
        if not self.is_busy:
            self._draining = asyncio.create_task(self._drain())
        if isinstance(outcome := await future, Exception):
            raise outcome
        return outcome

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
            if batch and (texts > BATCH_TEXTS or characters > BATCH_CHARACTERS):
                break
            self._waiting.popleft()
            self.texts -= len(first.call.texts)
            self.characters -= first.characters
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
            with self.turn:
                results = iter(self.model.predict(texts, languages, None))
            return [list(islice(results, len(call.texts))) for call in calls]
        except Exception as error:
            if len(calls) == 1:
                return [error]
        half = len(calls) // 2
        return self._outcomes(calls[:half]) + self._outcomes(calls[half:])
