"""The inputs, parameters and results that the pipeline, the handler and the HTTP server share."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .errors import PolarError
from .inference import Prediction, label_scores
from .tokenization import check_length

MAX_TEXTS = 1_000
MAX_CHARACTERS = 2_000_000
EXAMPLE = '{"inputs": ["A text.", "Another."], "parameters": {"language": "eng"}}'
# Code written for the stock pipeline asks for what this one always does.
STOCK_PARAMETERS = {"function_to_apply": "sigmoid", "truncation": True, "padding": True}

Scores = list[dict[str, Any]]


class TooLargeError(PolarError):
    """A request is past a stated limit."""


class Call(NamedTuple):
    """What a request asks for. `selection` holds the keywords of `selected_scores`."""

    texts: list[str]
    languages: list[str | None]
    selection: dict[str, Any]


def parse_request(request: Any) -> Call:
    """From `{"inputs": …, "parameters": …}`, which are those of the pipeline."""
    inputs = request.get("inputs") if isinstance(request, dict) else None
    if not isinstance(inputs, str | dict | list):
        raise PolarError(f"The request needs inputs: a text, or a list of texts.\n{EXAMPLE}")
    parameters = request.get("parameters")
    if not isinstance(parameters, dict | None):
        raise PolarError(f"The request's parameters must be an object.\n{EXAMPLE}")
    inputs = inputs if isinstance(inputs, list) else [inputs]
    if len(inputs) > MAX_TEXTS or len(json.dumps(request, ensure_ascii=False)) > MAX_CHARACTERS:
        raise TooLargeError(
            f"The request is too large: the limits are {MAX_TEXTS:,} texts and "
            f"{MAX_CHARACTERS:,} characters.\nSend it in parts."
        )
    preprocessing, selection = split_parameters(parameters or {})
    call = Call([], [], selection)
    for number, (text, language) in enumerate(text_pairs(inputs, **preprocessing), 1):
        if not isinstance(text, str):
            raise PolarError(
                f"The text of input {number} must be a string, but is {text!r:.40}.\n"
                'An input is a text, or {"text": "A text.", "language": "eng"}.'
            )
        try:
            check_length(text, f"Input {number}")
        except PolarError as error:
            raise TooLargeError(str(error)) from None
        call.texts.append(text)
        call.languages.append(language)
    return call


def split_parameters(parameters: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `text_pairs`, and those of `selected_scores`."""
    preprocessing, selection = {}, {}
    for name, value in parameters.items():
        if name == "language":
            preprocessing[name] = value
        elif name in ("top_k", "only_predicted"):
            selection[name] = value
        elif name != "batch_size" and (name, value) not in STOCK_PARAMETERS.items():
            raise PolarError(
                f"The pipeline does not take {name:.40}={value!r:.40}.\n"
                "Its parameters are: language, top_k, only_predicted"
            )
    if (top_k := selection.get("top_k")) is not None and not (type(top_k) is int and top_k > 0):
        raise PolarError(f"top_k is a positive whole number or None, not {top_k!r:.40}.")
    if (only_predicted := selection.get("only_predicted")) not in (True, False, None):
        raise PolarError(f"only_predicted is true or false, not {only_predicted!r:.40}.")
    return preprocessing, selection


def text_pairs(inputs: Iterable[Any], language: Any = None) -> Iterator[tuple[Any, Any]]:
    """Each input's text and language."""
    if isinstance(language, list | tuple):
        if len(inputs := list(inputs)) != len(language):
            raise PolarError(f"There are {len(inputs)} texts and {len(language)} languages.")
        pairs: Iterable[tuple[Any, Any]] = zip(inputs, language, strict=True)
    else:
        pairs = ((one, language) for one in inputs)
    for one, code in pairs:
        row = one if isinstance(one, Mapping) else {"text": one}
        yield row.get("text"), row.get("language") or code


def selected_scores(
    prediction: Prediction, top_k: int | None = None, only_predicted: bool = False
) -> Scores:
    scores = label_scores(prediction)
    return [s for s in scores if not only_predicted or s["label"] in prediction["labels"]][:top_k]
