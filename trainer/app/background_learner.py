"""The learner in a thread of its own, so that no answer waits for it."""

import time
from collections.abc import Collection, Sequence
from threading import Event, Thread
from typing import NamedTuple

from ..labelling.checked_rows import Pick
from ..labelling.learner import Answers, Fit, Learner
from ..labelling.quality import Quality, quality
from .tasks import failure, page_message

QUEUED = 20
# Judging the labels takes about ten fits, so it waits for a pause in the answers.
PAUSE_SECONDS = 0.5
# After an answer, the cores first go to showing the next post.
YIELD_SECONDS = 0.05


class Lesson(NamedTuple):
    """`picks` are the rows that have been asked, and `taken` the posts of all rows."""

    answers: Answers
    picks: Sequence[Pick]
    taken: Collection[int]


class BackgroundLearner:
    """`fit` and `quality` are the latest that it has, and may be a few answers behind."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.vectors, self.error = learner, learner.vectors, ""
        self.fit: Fit | None = None
        self.quality, self._queue = dict[str, Quality](), list[int]()
        self._lesson, self._has_news, self._is_stopping = Lesson({}, [], set()), Event(), False
        self._thread = Thread(target=self._run, daemon=True)

    @property
    def has_started(self) -> bool:
        return self._thread.ident is not None

    def start(self) -> None:
        """Checking a rate needs no encoder, so it is not loaded before this."""
        if not self.has_started:
            self.vectors.start()
            self._thread.start()

    def stop(self) -> None:
        self._is_stopping = True
        self.vectors.stop()
        if self.has_started:
            self._thread.join()

    def tell(self, lesson: Lesson) -> None:
        if lesson != self._lesson:
            self._lesson = lesson
            self._has_news.set()

    def best(self, taken: Collection[int]) -> int | None:
        if self.fit and all(post in taken for post in self._queue):
            self._queue = self.fit.queue(QUEUED, taken)
        return next((post for post in self._queue if post not in taken), None)

    def _run(self) -> None:
        self.error = page_message(failure(self._learn))

    def _learn(self) -> None:
        self.vectors.wait_for_first()
        fitted, encoded, judged = None, 0, None
        while not self._is_stopping:
            time.sleep(YIELD_SECONDS)
            self._has_news.clear()
            lesson, done = self._lesson, self.vectors.done
            if lesson is not fitted or done != encoded:
                fit = self.learner.fit(lesson.answers)
                self._queue, self.fit = fit.queue(QUEUED, lesson.taken), fit
                fitted, encoded = lesson, done
            if not self._has_news.wait(PAUSE_SECONDS) and lesson is not judged:
                self.quality, judged = quality(self.learner, lesson.answers, lesson.picks), lesson
