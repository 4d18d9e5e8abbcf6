"""The model behind the page, which the threads of requests and tasks use in turn."""

import time
from inspect import ismethod
from threading import Lock
from typing import Any

from ..engine.lazy_model import LazyModel
from ..engine.scorers import load_scorer
from .tasks import check_stopped

# A lock is not fair, so a thread pauses before its next turn, and one that waited gets in.
PAUSE_SECONDS = 0.001


class ServedModel(LazyModel):
    """A tokenizer is not safe under concurrent calls. So each call to `loaded` takes the `turn`,
    and a typed post waits for one batch of a report, not for all of it."""

    def __init__(self, source: str | None, precision: str = "auto", device: str = "auto") -> None:
        self.turn, self._loading, self._scorer = Lock(), Lock(), None
        super().__init__(source, precision, device)

    @property
    def scorer(self) -> Any:
        """For a caller that takes the turn itself."""
        with self._loading:
            if self._scorer is None:
                self._scorer = load_scorer(self.source, self.precision, self.device)
        return self._scorer

    @property
    def loaded(self) -> Any:
        return _InTurn(self.scorer, self.turn)


class _InTurn:
    """A scorer, its tokenizer or a method of theirs. A stopped task ends at its next call."""

    def __init__(self, target: Any, turn: Lock) -> None:
        self._target, self._turn = target, turn

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        return _InTurn(value, self._turn) if name == "tokenizer" or ismethod(value) else value

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        time.sleep(PAUSE_SECONDS)
        with self._turn:
            check_stopped()
            return self._target(*args, **keywords)
