"""The small model in PyTorch, from the files that `scripts/packing.py` writes.

Its word embeddings are bytes with a scale for each word, its other matrices have 16 bits, and its
n-grams lie in the other ready model's file.
"""

from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file
from transformers import PreTrainedTokenizerFast
from transformers.utils import SAFE_WEIGHTS_NAME

from modeling_polar import PolarConfig, PolarModel

WEIGHTS = "packed.safetensors"
WORDS, SCALES = "encoders.0.embeddings.word_embeddings.weight", "word_scales"


def unpacked(folder: Path) -> PolarModel:
    model, tensors = PolarModel(PolarConfig.from_pretrained(folder)), load_file(folder / WEIGHTS)
    tensors[WORDS] = tensors[WORDS] * tensors.pop(SCALES)
    with safe_open(folder.parent / SAFE_WEIGHTS_NAME, "pt") as shared:
        tensors |= {name: shared.get_tensor(name) for name in model.state_dict().keys() - tensors}
    model.load_state_dict(tensors)
    model.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    return model.eval()
