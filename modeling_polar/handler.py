"""What an Inference Endpoint runs. It is loaded by its path, so it can import no sibling."""

from typing import Any

from transformers import pipeline


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.classify: Any = pipeline("text-classification", str(path), trust_remote_code=True)

    def __call__(self, request: Any) -> list[list[dict[str, Any]]]:
        """Each text's labels and scores. The endpoint answers a `ValueError` with status 400.

        The request's `inputs` and `parameters` are those of the model's pipeline.
        """
        return self.classify.answer(request)
