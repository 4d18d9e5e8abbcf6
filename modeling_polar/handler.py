"""What an Inference Endpoint runs. It is loaded by its path, so it can import no sibling."""

import json
from typing import Any

from transformers import pipeline

MAX_TEXTS = 1_000
MAX_CHARACTERS = 2_000_000
EXAMPLE = '{"inputs": ["A text.", "Another."], "parameters": {"language": "eng"}}'


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.classify: Any = pipeline("text-classification", str(path), trust_remote_code=True)

    def __call__(self, request: Any) -> list[list[dict[str, Any]]]:
        """Each text's labels and scores. The endpoint answers a `ValueError` with status 400.

        The request's `inputs` and `parameters` are those of the model's pipeline.
        """
        inputs = request.get("inputs") if isinstance(request, dict) else None
        if not isinstance(inputs, str | dict | list):
            raise ValueError(f"The request needs inputs: a text, or a list of texts.\n{EXAMPLE}")
        parameters = request.get("parameters")
        if not isinstance(parameters, dict | None):
            raise ValueError(f"The request's parameters must be an object.\n{EXAMPLE}")
        inputs = inputs if isinstance(inputs, list) else [inputs]
        if len(inputs) > MAX_TEXTS or len(json.dumps(request, ensure_ascii=False)) > MAX_CHARACTERS:
            raise ValueError(
                f"The request is too large: the limits are {MAX_TEXTS:,} texts and "
                f"{MAX_CHARACTERS:,} characters.\nSend it in parts."
            )
        return self.classify(inputs, **parameters or {})
