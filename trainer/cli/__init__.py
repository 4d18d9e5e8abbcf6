"""The `polar` command. Results go to stdout, progress and messages to stderr."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from modeling_polar.errors import PolarError

from . import analyse, compare, distill, evaluate, export, predict, publish, serve, submit, train

__all__ = ["main"]

COMMANDS = train, predict, evaluate, serve, publish, distill, export, compare, analyse, submit


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="polar", description="Multi-label text classification in many languages."
    )
    parser.add_argument("--version", action="version", version=version("polar-lda"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        own = commands.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    args = parser.parse_args(argv)

    try:
        with _messages_on_stderr():
            args.run(args)
    except BrokenPipeError:
        # The reader has seen enough, as with `| head`. Python would flush stdout again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PolarError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        again = " The same command goes on from here." * (args.command in ("train", "distill"))
        print(f"\nStopped.{again}", file=sys.stderr)
        return 130
    return 0


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """The library's messages and Python's warnings as plain lines, from the first process only."""
    from tqdm.contrib.logging import logging_redirect_tqdm

    logger = logging.getLogger(__name__.partition(".")[0])
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.addHandler(handler := logging.StreamHandler())
    try:
        with logging_redirect_tqdm([logger]), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning(message)
            yield
    finally:
        logger.removeHandler(handler)
