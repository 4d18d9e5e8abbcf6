"""From the torch model to an ONNX graph. The arithmetic is the model's own, traced."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from modeling_polar import PolarModel
from modeling_polar.conventions import POOLED
from modeling_polar.encoders import layer_states, parse_config, side_by_side
from modeling_polar.heads import LexicalHead, TreeHead

from ..saving.student import Classifier, Student
from .converted_models import NotConvertibleError
from .graph_scorer import graph_inputs, ngram_names, token_inputs, tokenized
from .onnx_trees import TensorTreeHead

Inputs = Mapping[str, Tensor]
# The first with Gelu as one operator.
OPSET = 20
TRACED_TEXTS = "one two three four five", "six seven", "eight"
BUCKETS = 2**14


class IndexedLexicalHead(LexicalHead):
    """Keys are hashes, so a table of where their top bits begin spares most of each search."""

    def __init__(self, head: LexicalHead) -> None:
        super().__init__(head.bias.shape[1], head.sizes, head.masked)
        self.load_state_dict(head.state_dict(), assign=True)
        bounds = torch.arange(BUCKETS + 1) * (2**32 // BUCKETS) - 2**31
        lexicons = self.keys.long().split(self.sizes)
        starts = torch.stack([torch.searchsorted(keys, bounds) for keys in lexicons])
        self.starts, self.reach = starts[:, :-1].flatten().int(), int(starts.diff().max())

    def _search_ranges(self, keys: Tensor, lexicons: Tensor) -> tuple[Tensor, int]:
        buckets = (keys.long() + 2**31).div(2**32 // BUCKETS, rounding_mode="trunc")
        places = buckets + lexicons[:, None] % len(self.sizes) * BUCKETS
        return self.starts.gather(0, places.flatten()).view_as(places), self.reach


class EveryHead(nn.Module):
    """A `PolarModel` without its shortcuts, which depend on the languages in a batch.

    Beside the logits it gives those of the heads on encoders, before anything is blended in.
    """

    def __init__(self, model: PolarModel) -> None:
        super().__init__()
        self.encoders, self.ensemble = model.encoders, model.ensemble
        self.entries, self.state_heads = model.config.heads, model.state_heads
        self.text_heads = model.text_heads
        widths = [parse_config(encoder["config"]).hidden_size for encoder in model.config.encoders]
        self.heads = nn.ModuleList()
        for head, entry in zip(model.heads, self.entries, strict=True):
            if "encoder" not in entry and not isinstance(head, LexicalHead):
                raise NotConvertibleError(f"The member {entry['member']} reads the text itself.")
            if isinstance(head, TreeHead):
                head = TensorTreeHead(head, widths[entry["encoder"]] * (1 + len(head.extra_layers)))
            self.heads.append(IndexedLexicalHead(head) if isinstance(head, LexicalHead) else head)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        language_ids = inputs["language_ids"]
        columns = {head: ngram_logits(self.heads[head], inputs) for head in self.text_heads}
        for number, by_encoder in enumerate(self.state_heads.values()):
            input_ids, mask = (inputs[name] for name in token_inputs(number))
            for encoder, heads in by_encoder.items():
                extra = [self.entries[head]["settings"].get("extra_layers", ()) for head in heads]
                layers = layer_states(self.encoders[encoder], input_ids, mask, any(extra))
                for head, extra_layers in zip(heads, extra, strict=True):
                    has_own = "languages" in self.entries[head]
                    ids = torch.full_like(language_ids, POOLED) if has_own else language_ids
                    columns[head] = self.heads[head](side_by_side(layers, extra_layers), mask, ids)
        logits = torch.cat([columns[head] for head in sorted(columns)], dim=1)
        unblended = [columns[head] for head in columns if head not in self.text_heads] or [logits]
        return self.ensemble.combine(logits, language_ids), torch.cat(unblended, dim=1)


class Applied(nn.Module):
    """A function of a module and the inputs, as the module that the exporter needs."""

    def __init__(self, function: Callable[[Any, Inputs], Any], module: nn.Module) -> None:
        super().__init__()
        self.function, self.module = function, module

    def forward(self, inputs: Inputs) -> Any:
        return self.function(self.module, inputs)


def student_logits(student: Student, inputs: Inputs) -> tuple[Tensor, Tensor]:
    logits = student(inputs["input_ids"], inputs["attention_mask"]).logits
    return logits, logits.clone()


def ngram_logits(head: Any, inputs: Inputs) -> Tensor:
    keys, counts = (inputs[name] for name in ngram_names(head.masked))
    return head.from_ngrams(keys, counts, inputs["language_ids"])


def traceable(model: Classifier) -> nn.Module:
    return Applied(student_logits, model) if isinstance(model, Student) else EveryHead(model)


def pooled_inputs(model: Classifier, texts: Sequence[str]) -> dict[str, np.ndarray]:
    return graph_inputs(model, texts, np.full(len(texts), POOLED), tokenized(model, texts))


def model_graph(model: Classifier) -> Any:
    """From `graph_inputs` to the model's `logits`, and its `encoder_logits`."""
    return traced(traceable(model), pooled_inputs(model, TRACED_TEXTS), "logits", "encoder_logits")


def traced(module: nn.Module, example: Mapping[str, np.ndarray], *outputs: str) -> Any:
    """An ONNX program in which every axis of every input may have any length.

    Its nodes lose their stack traces, which hold local paths and take most of the time to load it.
    """
    tensors = {name: torch.from_numpy(array.copy()) for name, array in example.items()}
    shapes = {name: [torch.export.Dim.DYNAMIC] * array.ndim for name, array in example.items()}
    for chatty in "torch.onnx", "onnxscript", "onnx_ir":
        logging.getLogger(chatty).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module.eval(),
                kwargs={"inputs": tensors},
                input_names=list(example),
                output_names=outputs,
                dynamic_shapes={"inputs": shapes},
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = f"{error.__cause__ or error!s:.300}"
        raise NotConvertibleError(f"PyTorch cannot export its encoder: {cause}") from error
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program
