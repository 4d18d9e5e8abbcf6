"""Long work in a thread of its own, with its progress, its warnings and a way to stop it."""

import logging
import re
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event, Thread

from modeling_polar.errors import PolarError

logger = logging.getLogger(__name__)

FAILED = "This failed for a cause that the server's log gives."
MOST_WARNINGS = 20
FLAG = re.compile(r"(?<!\S)--[a-z]")

_current = ContextVar["Task | None"]("task", default=None)


class StoppedError(Exception):
    """Raised inside a task that was told to stop."""


class Task:
    """It starts at once. `work` is given the task, and tells its progress with `advance`."""

    def __init__(self, work: Callable[["Task"], object], status: str) -> None:
        self.status, self.done, self.total = status, 0, 0
        self.error, self.warnings = "", list[str]()
        self.stopping = Event()
        self._thread = Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def advance(self, status: str, done: int = 0, total: int = 0) -> None:
        check_stopped()
        self.status, self.done, self.total = status, done, total

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _run(self, work: Callable[["Task"], object]) -> None:
        _current.set(self)
        try:
            work(self)
        except StoppedError:
            pass
        except (PolarError, OSError) as error:
            self.error = str(error)
        except Exception:
            logger.exception("Work for the page failed.")
            self.error = FAILED


def check_stopped() -> None:
    if (task := _current.get()) and task.stopping.is_set():
        raise StoppedError


def without_flags(message: str) -> str:
    """A message's first line gives the cause, and later ones may advise on the command line."""
    cause, *advice = message.split("\n")
    sentences = (one for line in advice for one in re.split(r"(?<=\.) ", line))
    kept = " ".join(sentence for sentence in sentences if not FLAG.search(sentence))
    return f"{cause}\n{kept}".strip()


class _TaskWarnings(logging.Handler):
    """The library's warnings also go to the task whose thread gave them."""

    def emit(self, record: logging.LogRecord) -> None:
        task, message = _current.get(), record.getMessage()
        is_new = task and message not in task.warnings and len(task.warnings) < MOST_WARNINGS
        if task and is_new and record.levelno == logging.WARNING:
            task.warnings.append(message)


logging.getLogger(__name__.partition(".")[0]).addHandler(_TaskWarnings())
