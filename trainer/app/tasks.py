"""Long work in a thread of its own, with its progress, its warnings and a way to stop it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from threading import Event, Thread
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from modeling_polar.conventions import PolarError

logger = logging.getLogger(__name__)

MOST_WARNINGS = 20
# After this long, a request's client may have given up.
PATIENCE_SECONDS = 1.0

Result = TypeVar("Result")
IsAbandoned = Callable[[], Awaitable[bool]]

_current = ContextVar["Task | None"]("task", default=None)
_stopping = ContextVar[Event | None]("stopping", default=None)


class StoppedError(Exception):
    """Raised inside work that was told to stop."""


class Task:
    """It starts any `work` at once, which is given the task and tells its progress with `advance`.

    `scored` counts the texts that the model has scored for it since it last did so.
    """

    def __init__(self, work: Callable[["Task"], object] | None, status: str) -> None:
        self.status, self.done, self.total, self.scored = status, 0, 0, 0
        self.error: Exception | None = None
        self.warnings, self.stopping = list[str](), Event()
        self._thread = Thread(target=self._run, args=[work], daemon=True)
        if work:
            self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def advance(self, status: str, done: int = 0, total: int = 0) -> None:
        check_stopped()
        self.status, self.done, self.total, self.scored = status, done, total, 0

    def wait(self) -> None:
        self._thread.join()

    def _run(self, work: Callable[["Task"], object]) -> None:
        _current.set(self)
        _stopping.set(self.stopping)
        self.error = failure(lambda: work(self))


def current_task() -> Task | None:
    return _current.get()


def check_stopped() -> None:
    if (stopping := _stopping.get()) and stopping.is_set():
        raise StoppedError


async def unless_abandoned(work: Callable[[], Result], is_abandoned: IsAbandoned) -> Result:
    """A request's work, done in a thread. It is stopped if nobody waits for its result."""
    stopping = Event()

    def stoppable() -> Result:
        _stopping.set(stopping)
        check_stopped()
        return work()

    running = asyncio.create_task(run_in_threadpool(stoppable))
    try:
        while not running.done():
            if await is_abandoned():
                stopping.set()
            await asyncio.wait([running], timeout=PATIENCE_SECONDS)
        return running.result()
    except StoppedError:
        raise ClientDisconnect from None
    finally:
        stopping.set()
        running.cancel()


def page_message(error: Exception | None) -> str:
    """The page has no flags, so it leaves out advice on one."""
    return error.cause if isinstance(error, PolarError) and error.option else str(error or "")


def failure(work: Callable[[], object]) -> Exception | None:
    """Does the work in this thread, and gives any error as a visitor may see it."""
    try:
        work()
    except StoppedError:
        pass
    except (PolarError, OSError) as error:
        return error.with_traceback(None)
    except Exception:
        logger.exception("Work for the page failed.")
        return PolarError("This failed for a cause that the server's log gives.")
    return None


class _TaskWarnings(logging.Handler):
    """The library's warnings also go to their thread's task, less the command line's advice."""

    def emit(self, record: logging.LogRecord) -> None:
        task, message = _current.get(), record.getMessage().partition("\n")[0]
        is_new = task and message not in task.warnings and len(task.warnings) < MOST_WARNINGS
        if task and is_new and record.levelno == logging.WARNING:
            task.warnings.append(message)


logging.getLogger(__name__.partition(".")[0]).addHandler(_TaskWarnings())
