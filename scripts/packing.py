"""Writing the small model into the package, with each large tensor stored once."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from onnx.external_data_helper import set_external_data
from safetensors.torch import load_file, save_file
from transformers.utils import SAFE_WEIGHTS_NAME

from modeling_polar import PolarModel
from modeling_polar.encoders import save_tokenizer
from polar_trainer.ready.unpacking import SCALES, WEIGHTS, WORDS, unpacked
from polar_trainer.saving.folder import share_weights
from polar_trainer.scoring.conversion import convert, write_facts
from polar_trainer.scoring.graph_scorer import GRAPH
from polar_trainer.scoring.int8 import Int8Embedding

# One graph serves every processor, and those without VNNI can take no more.
WEIGHT_LEVELS = 63
LEAST_SHARED_BYTES = 100_000


def pack(model: PolarModel, folder: Path, graph: Path) -> None:
    """`folder` lies beside `graph`, and beside the weights that have this model's n-grams."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shared, tensors = load_file(folder.parent / SAFE_WEIGHTS_NAME), {}
    for name, tensor in model.state_dict().items():
        if name not in shared or not torch.equal(tensor, shared[name]):
            is_matrix = name.startswith("encoders.") and tensor.dim() == 2
            tensors[name] = tensor.half() if is_matrix else tensor
    words = Int8Embedding(model.get_input_embeddings(), lambda rows: None)
    save_file(tensors | {WORDS: words.table, SCALES: words.scales}, folder / WEIGHTS)
    model.config.to_json_file(folder / "config.json")
    save_tokenizer(model.tokenizer, folder)
    share_weights(folder)

    # Whether padding changes a score depends on the processor.
    write_facts(unpacked(folder), folder, may_pad=False)
    with TemporaryDirectory() as converted:
        convert(lambda: unpacked(folder), Path(converted), WEIGHT_LEVELS)
        whole = onnx.load(Path(converted, GRAPH))
    for file in folder / WEIGHTS, folder.parent / SAFE_WEIGHTS_NAME:
        _point_to(file, whole, file.relative_to(graph.parent).as_posix())
    graph.write_bytes(whole.SerializeToString())


def _point_to(file: Path, graph: onnx.ModelProto, location: str) -> None:
    """Each large tensor whose bytes are in `file` is read from there."""
    stored = file.read_bytes()
    for tensor in graph.graph.initializer:
        size = len(data := tensor.raw_data)
        if size >= LEAST_SHARED_BYTES and (offset := stored.find(data)) >= 0:
            set_external_data(tensor, location, offset, size)
            tensor.ClearField("raw_data")
