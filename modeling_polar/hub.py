"""A model's documents, further tokenizers and linked weights, and uploading its folder."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import (
    CommitInfo,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    ModelCard,
    get_token,
)
from torch import Tensor
from transformers import AutoModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast
from transformers.utils import cached_file

from .configuration_polar import PolarConfig
from .conventions import PolarError
from .encoders import layer_number, name_in_whole, parse_config, quiet_transformers, without_pooler

CARD, SUMMARY, NOTICE = "README.md", "training.json", "NOTICE"
DOCUMENTS = CARD, SUMMARY, NOTICE
# The line of a card's usage that says where the model is.
NAME_LINE = re.compile(r'^name = ".*"$', re.MULTILINE)
OUTDATED = "\n> This model was trained further. The scores below are from before that.\n"
WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors")
# Left over from an earlier model, these would be loaded in place of the new one, or misdescribe it.
REPLACED = (*WEIGHT_FILES, SUMMARY, NOTICE, "tokenizer-*.json")
LOG_IN = "Log in with a token that may write: hf auth login, or set HF_TOKEN."

OTHER_TOKENIZER = "tokenizer-{}.json"

LEFT, RIGHT = ".left", ".right"


def read_documents(model: str | os.PathLike, **location: Any) -> dict[str, str]:
    """Those that a folder or a Hub repository has, by file name. Every byte is written back."""
    documents = {}
    for name in DOCUMENTS:
        with suppress(OSError):
            file = Path(str(cached_file(model, name, **location)))
            documents[name] = file.read_text("utf-8-sig", errors="surrogateescape")
    return documents


def write_documents(documents: Mapping[str, str], folder: str | os.PathLike) -> None:
    for name, text in documents.items():
        Path(folder, name).write_text(text, "utf-8", errors="surrogateescape")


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


def with_tags(card: str, tags: Sequence[str]) -> str:
    parsed = ModelCard(card or "---\n{}\n---\n")
    parsed.data["tags"] = [*dict.fromkeys([*(parsed.data.get("tags") or ()), *tags])]
    return str(parsed)


def check_token(token: str | bool | None = None) -> None:
    if not isinstance(token, str) and (token is False or get_token() is None):
        raise PolarError(f"Publishing needs a Hugging Face token, and there is none.\n{LOG_IN}")


def upload(
    folder: Path,
    repo_id: str,
    *,
    private: bool | None = None,
    revision: str | None = None,
    token: str | bool | None = None,
    space_sdk: str | None = None,
    commit_message: str | None = None,
    **commit: Any,
) -> CommitInfo:
    """Upload all of `folder`, which is a scratch copy: its card is given the repository's name."""
    check_token(token)
    api, kind = HfApi(token=token), "space" if space_sdk else "model"
    with _explained(repo_id):
        repo_id = api.create_repo(
            repo_id, repo_type=kind, private=private, space_sdk=space_sdk, exist_ok=True
        ).repo_id
        if private and not api.repo_info(repo_id, repo_type=kind).private:
            raise PolarError(
                f"The {kind} {repo_id} exists and is public, so nothing was uploaded.\n"
                "Make it private in its settings on the Hub, or choose another name."
            )
        if revision and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, repo_type=kind, branch=revision, exist_ok=True)
        if (folder / CARD).exists():
            write_documents({CARD: with_name(read_documents(folder)[CARD], repo_id)}, folder)
        there = api.list_repo_files(repo_id, repo_type=kind, revision=revision)
        return api.create_commit(
            repo_id,
            _operations(folder, there),
            repo_type=kind,
            revision=revision,
            commit_message=commit_message or f"Upload the {kind}",
            **commit,
        )


def files_in(folder: Path) -> dict[str, Path]:
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files}


def _operations(folder: Path, there: Sequence[str]) -> list[Any]:
    files = files_in(folder)
    stale = [n for n in there if n not in files and any(fnmatch(n, old) for old in REPLACED)]
    additions = [CommitOperationAdd(name, file) for name, file in files.items()]
    return [*map(CommitOperationDelete, stale), *additions]


@contextmanager
def _explained(repo_id: str) -> Iterator[None]:
    """The client raises its own errors, its HTTP library's, and those wrapped in others."""
    try:
        yield
    except PolarError:
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        advice = "Try again, which sends only the large files that the Hub still lacks."
        if status in (401, 403):
            advice = f"{LOG_IN} The part of the name before the / must be you or your organisation."
        elif isinstance(cause, ValueError) or status in range(400, 429):
            advice = "Correct what the Hub reports above, and run the same command again."
        detail = getattr(cause, "server_message", None) or str(cause) or type(cause).__name__
        outcome = "was refused" if status in range(400, 500) else "did not finish"
        raise PolarError(f"The upload to {repo_id} {outcome}: {detail}\n{advice}") from error


def save_other_tokenizers(tokenizers: Sequence[Any], folder: Path) -> None:
    """Each as one file, since a model's folder is flat. The file keeps the padding token."""
    for number, tokenizer in enumerate(tokenizers, 1):
        backend = deepcopy(tokenizer.backend_tokenizer)
        backend.no_truncation()
        pad_id = tokenizer.pad_token_id or 0
        backend.enable_padding(pad_id=pad_id, pad_token=backend.id_to_token(pad_id))
        backend.save(str(folder / OTHER_TOKENIZER.format(number)))


def load_other_tokenizers(path: Any, count: int, **location: Any) -> list[PreTrainedTokenizerBase]:
    files = (cached_file(path, OTHER_TOKENIZER.format(n + 1), **location) for n in range(count))
    return [PreTrainedTokenizerFast(tokenizer_file=file) for file in files]


def base_tensors(config: PolarConfig, base: Mapping[str, str], **hub: Any) -> dict[str, Tensor]:
    """The pretrained encoder's tensors, under each name that the model has for them."""
    hub |= {"revision": base["revision"], "dtype": "float32", "trust_remote_code": False}
    try:
        with quiet_transformers():
            encoder = AutoModel.from_pretrained(base["id"], **hub)
    except OSError as error:
        raise PolarError(
            f"This model needs the encoder {base['id']}, which is downloaded from the Hub once.\n"
            f"{error}"
        ) from None
    pretrained, tensors = without_pooler(encoder).state_dict(), {}
    depths = [parse_config(encoder["config"]).num_hidden_layers for encoder in config.encoders]
    for index, depth in enumerate(depths):
        for name, tensor in pretrained.items():
            if layer_number(name) < depth:
                tensors[f"encoders.{index}.{name}"] = tensor
    for index, head in enumerate(config.heads):
        if upper := head["settings"].get("upper"):
            tuned_layers = parse_config(upper).num_hidden_layers
            for name in pretrained:
                above_embeddings = not name.startswith("embeddings.")
                if above_embeddings and layer_number(name) < tuned_layers:
                    source = name_in_whole(name, depths[head["encoder"]])
                    tensors[f"heads.{index}.upper.model.{name}"] = pretrained[source]
    return tensors


def weight_deltas(tensors: Mapping[str, Tensor], base: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """What a linked model, which names its pretrained encoder, must store of `tensors`.

    A tensor is stored whole, or not at all if it equals the encoder's, or as the two thin matrices
    whose product is its difference from the encoder's. LoRA's changes are of that last kind. The
    thin matrices are in 16 bits, which rounds only the difference, and not the weight.
    """
    stored: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        if name in base and torch.equal(tensor, base[name]):
            continue
        if name in base and tensor.dim() == 2:
            left, sizes, right = torch.linalg.svd(tensor - base[name], full_matrices=False)
            kept = sizes > torch.finfo(tensor.dtype).eps * tensor.norm()  # the rest is rounding
            if kept.sum() * sum(tensor.shape) < tensor.numel():
                stored[name + LEFT] = (left * sizes)[:, kept].half()
                stored[name + RIGHT] = right[kept].half()
                continue
        stored[name] = tensor
    return {name: tensor.contiguous() for name, tensor in stored.items()}


def apply_deltas(stored: Mapping[str, Tensor], base: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `weight_deltas`. No two of the tensors share memory."""
    tensors, seen = dict(stored), set()
    for name, tensor in base.items():
        if name + LEFT in tensors:
            left, right = (tensors.pop(name + side).float() for side in (LEFT, RIGHT))
            tensors[name] = tensor + left @ right
        elif name not in tensors:
            tensors[name] = tensor.clone() if tensor.data_ptr() in seen else tensor
            seen.add(tensor.data_ptr())
    return tensors
