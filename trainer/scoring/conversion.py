"""Converting a model for the int8 engine, and checking the result against the model."""

import gc
import json
import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from modeling_polar.conventions import POOLED
from modeling_polar.inference import sigmoid
from modeling_polar.normalization import normalize

from ..runtime.device import discard, release_free_pages
from ..saving.student import Classifier
from .bare_tokenizer import write_tokenizer
from .converted_models import NotConvertibleError
from .graph_scorer import FACTS, GRAPH, TOKENIZER, GraphScorer
from .int8 import input_ranges, quantize
from .tracing import model_graph, pooled_inputs, traceable

logger = logging.getLogger(__name__)

# Of texts of random tokens, which stand in for the scripts and words that the sentences lack.
RANDOM_LENGTHS = 2, 5, 10, 20, 40, 80, 200
# The most that int8 may move the scores on average.
TOLERANCE = 0.015
# The same for the logits of the heads on encoders, as a share of 1 + their spread.
ENCODER_TOLERANCE = 0.2


def convert(load: Callable[[], Classifier], folder: Path, weight_levels: int) -> None:
    """Write what `GraphScorer` reads. `load` gives a model of its own, in fp32 on the CPU."""
    unseen, expected, unblended = _write(load(), folder, weight_levels)
    gc.collect()  # tracing leaves the model in cycles
    release_free_pages()

    with closing(GraphScorer(folder)) as scorer:
        scores = _scores(scorer, unseen)
        if not (error := np.abs(scores - expected).mean()) <= TOLERANCE:
            raise NotConvertibleError(f"In int8 its scores move by {error:.3f} on average.")
        # In a blend, the n-grams could hide a damaged encoder.
        rounded = scorer.window_logits(unseen, np.full(len(unseen), POOLED), "encoder_logits")
        error = np.abs(rounded - unblended).mean()
        if not error <= ENCODER_TOLERANCE * (1 + unblended.std(axis=0).mean()):
            raise NotConvertibleError(f"In int8 its encoder's logits move by {error:.2f}.")
        # int8 magnifies the least difference, so padding is used only where it makes none.
        scorer.may_pad = True
        if np.allclose(_scores(scorer, unseen), scores, rtol=0, atol=1e-5):
            facts = json.loads((folder / FACTS).read_bytes())
            (folder / FACTS).write_text(json.dumps(facts | {"may_pad": True}))


@torch.no_grad()
def _write(
    model: Classifier, folder: Path, weight_levels: int
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """It uses the model up, and returns some texts with their scores and the encoders' logits."""
    logger.info("Converting the model to int8 for this processor. That takes a minute, once.")
    shown, unseen = sample_texts(model.tokenizer, model.config.normalize)
    encoders = model.encoder_modules()
    ranges = input_ranges(encoders, lambda: _scores(model, shown))
    expected = _scores(model, unseen)
    module, unblended = traceable(model), []
    for inputs in (pooled_inputs(model, [text]) for text in unseen):
        unblended.append(module({k: torch.from_numpy(v) for k, v in inputs.items()})[1].numpy())
    release_free_pages()
    quantize(encoders, ranges, weight_levels, discard)
    release_free_pages()

    model_graph(model).save(folder / GRAPH, external_data=True)
    write_facts(model, folder, may_pad=False)
    return unseen, expected, np.concatenate(unblended)


def write_facts(model: Classifier, folder: Path, may_pad: bool) -> None:
    """What `GraphScorer` needs beside the graph: the config and the tokenizers."""
    tokenizers: list[Any] = [model.tokenizer, *getattr(model, "other_tokenizers", ())]
    facts = {
        "config": model.config.to_dict(),
        "tokenizers": [
            write_tokenizer(tokenizer, folder / TOKENIZER.format(number))
            for number, tokenizer in enumerate(tokenizers)
        ],
        "may_pad": may_pad,
    }
    (folder / FACTS).write_text(json.dumps(facts))


def sample_texts(tokenizer: Any, steps: list[str]) -> tuple[list[str], list[str]]:
    """Texts that show the range of each layer's inputs, and others to check the result on."""
    written = yaml.safe_load(Path(__file__).with_name("sample_texts.yaml").read_bytes())
    sentences = [normalize(text, steps) for text in written]
    unseen, shown = sentences[::3], [text for n, text in enumerate(sentences) if n % 3]
    random = np.random.default_rng(0)
    shown += [tokenizer.decode(random.integers(len(tokenizer), size=n)) for n in RANDOM_LENGTHS]
    shown += [" ".join(shown[start::7]) for start in range(2)]
    return shown, [*unseen, *(" ".join(unseen[:count]) for count in (5, 6, 9, 10))]


def _scores(scorer: Any, texts: list[str]) -> np.ndarray:
    return sigmoid(scorer.window_logits(texts, np.full(len(texts), POOLED)))
