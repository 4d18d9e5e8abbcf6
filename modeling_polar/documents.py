"""The card, the run's scores and the data's credit, which follow a model from folder to folder."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard
from transformers.utils import cached_file

CARD, SUMMARY, NOTICE = "README.md", "training.json", "NOTICE"
DOCUMENTS = CARD, SUMMARY, NOTICE
# The line of a card's usage that says where the model is.
NAME_LINE = re.compile(r'^name = ".*"$', re.MULTILINE)
OUTDATED = "\n> This model was trained further. The scores below are from before that.\n"


def read_documents(model: str | os.PathLike, **location: Any) -> dict[str, str]:
    """Those that a folder or a Hub repository has, by file name."""
    documents = {}
    for name in DOCUMENTS:
        with suppress(OSError):
            file = Path(str(cached_file(model, name, **location)))
            documents[name] = file.read_text("utf-8-sig", errors="replace")
    return documents


def write_documents(documents: Mapping[str, str], folder: str | os.PathLike) -> None:
    for name, text in documents.items():
        Path(folder, name).write_text(text, encoding="utf-8")


def outdated(documents: Mapping[str, str]) -> dict[str, str]:
    """What is still true once the weights have changed."""
    kept = {name: text for name, text in documents.items() if name != SUMMARY}
    if CARD in kept and OUTDATED not in kept[CARD]:
        card = ModelCard(kept[CARD], ignore_metadata_errors=True)
        card.data["eval_results"], card.text = None, OUTDATED + card.text
        card.data.pop("widget", None)
        kept[CARD] = str(card)
    return kept


def with_name(card: str, repo_id: str) -> str:
    return NAME_LINE.sub(f"name = {json.dumps(repo_id)}", card)
