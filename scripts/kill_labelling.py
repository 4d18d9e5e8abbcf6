"""Kill `polar label` at random moments, and see that its file keeps every confirmed answer.

    python scripts/kill_labelling.py examples/comments.csv --kills 20

A client answers, changes and takes back answers as fast as it can. It needs Linux or macOS.
"""

import argparse
import multiprocessing
import os
import random
import socket
import sys
import time
from collections import defaultdict
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any

import httpx
import pandas as pd

from polar_trainer.cli import main as polar

LABEL = "mine"
# The modules that each server would otherwise import anew.
PRELOADED = ["polar_trainer.app.server", "polar_trainer.app.labelling_routes", "pandas"]
PRELOADED += ["polar_trainer.scoring.loader", "polar_trainer.app.labelling_setup"]
START_SECONDS = 300


class Annotator:
    """`allowed` has each post's confirmed value, and any that was sent since.

    One that was only logged when the kill came gets into the file at the next start.
    """

    def __init__(self, seed: int) -> None:
        self.random, self.confirmed = random.Random(seed), 0
        self.allowed = dict[int, set[int | None]]()

    def answer_one(self, client: httpx.Client, name: str) -> None:
        purpose = self.random.choice(["training", "estimate"])
        answered = client.get("labelling/answers").json()
        post = client.get("labelling/next", params={"purpose": purpose}).json()["post"]
        value: int | None = self.random.choice([0, 1])
        if answered and (not post or self.random.random() < 0.3):
            post, value = self.random.choice(answered), self.random.choice([0, 1, None])
        if post:
            row = int(post["place"].split()[1].replace(",", ""))
            self.allowed.setdefault(row, {None}).add(value)
            change = {"id": post["id"], "before": post["answer"], "answer": {"values": [value]}}
            if client.post("labelling/answers", json=change | {"name": name}).json()["is_saved"]:
                self.allowed[row], self.confirmed = {value}, self.confirmed + 1

    def lost(self, checked: Path) -> set[int]:
        """The rows of the posts whose confirmed answer pandas does not find in the file."""
        is_csv = checked.suffix == ".csv"
        table = pd.read_csv(checked) if is_csv else pd.read_excel(checked, engine="calamine")
        found = defaultdict[int, set[Any]](set)
        for row, value in table[["sample_row", LABEL]].dropna().to_numpy().tolist():
            found[int(row)].add(int(value))
        return {row for row, ok in self.allowed.items() if not (found[row] or {None}) <= ok}


def serve(arguments: list[str]) -> None:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        sys.exit(polar(arguments))


def run_until_killed(arguments: list[str], annotator: Annotator, seconds: float) -> None:
    """The `seconds` count from its first confirmed answer."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    (server := context.Process(target=serve, args=[[*arguments, f"--port={port}"]])).start()
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}/page", timeout=60) as client:
            name, deadline, confirmed = None, time.monotonic() + START_SECONDS, annotator.confirmed
            while name is None:
                if not server.is_alive() or time.monotonic() > deadline:
                    sys.exit("The server did not start.")
                time.sleep(0.05)
                with suppress(httpx.ConnectError):
                    name = client.get("labelling").json()["name"]
            while annotator.confirmed == confirmed:
                annotator.answer_one(client, name)
            Timer(seconds, server.kill).start()
            with suppress(httpx.TransportError):
                while True:
                    annotator.answer_one(client, name)
    finally:
        server.kill()
        server.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts")
    parser.add_argument("--model", help="default: the ready model")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--format", choices=["csv", "xlsx"], default="csv")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    annotator, lost = Annotator(args.seed), set[int]()
    moments = random.Random(args.seed)
    with TemporaryDirectory() as folder:
        checked = Path(folder, f"checked.{args.format}")
        arguments = ["label", args.posts, "--checked", str(checked), "--labels", LABEL]
        arguments += ["--model", args.model] if args.model else []
        for _ in range(args.kills):
            run_until_killed(arguments, annotator, moments.uniform(0, 1))
            lost |= annotator.lost(checked)
    print(f"{args.kills} kills, {annotator.confirmed} confirmed answers, {len(lost)} lost.")
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
