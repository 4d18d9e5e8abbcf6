"""What bounds the int8 engine: the time of its products alone, and the error of its rounding.

    engine_limits.py POSTS XLM_R_FOLDER

`run.py` starts it with the processor's features that the contestants get.
"""

import sys
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat

import numpy as np
import onnx
import pandas as pd
import peers
from onnx import TensorProto, helper, numpy_helper

from modeling_polar.encoders import encode, load_encoder, load_tokenizer, pooled
from modeling_polar.heads import mean_pool
from modeling_polar.inference import passages, tokenize
from polar_trainer.runtime.fingerprint import fingerprint
from polar_trainer.scoring.frozen_encoder import Int8Encoder, converted_encoder
from polar_trainer.scoring.graph_scorer import GRAPH, tokenized
from polar_trainer.scoring.loader import load_model
from polar_trainer.scoring.sessions import core_count, open_session

TOKENS, WIDTH, OUTPUTS = 512, 768, 3072
COMPARED_POSTS = 250


def best_rate() -> float:
    """Multiplications a second on one core, in the fastest of many runs of one product."""
    random = np.random.default_rng(0)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weights"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, None)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(random.integers(-63, 63, (WIDTH, OUTPUTS), np.int8), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    with TemporaryDirectory() as folder:
        onnx.save(model, file := Path(folder, GRAPH))
        session, inputs = open_session(file), {"x": random.integers(0, 255, (TOKENS, WIDTH), "u1")}
        seconds = min(repeat(lambda: session.run(None, inputs), number=1, repeat=200))
    return TOKENS * WIDTH * OUTPUTS / seconds


def product_seconds(texts: list[str]) -> float:
    """Of the ready model's int8 products for these texts, at the best rate on every core."""
    model = load_model(None, "int8")
    graph = onnx.load(model.folder / GRAPH, load_external_data=False).graph
    sizes = {weights.name: prod(weights.dims) for weights in graph.initializer}
    per_token = sum(sizes[n.input[1]] for n in graph.node if n.op_type == "MatMulIntegerToFloat")
    [token_ids] = tokenized(model, [one.read for found in passages(model, texts) for one in found])
    return per_token * sum(map(len, token_ids)) / best_rate() / core_count()


def compare_states(texts: list[str], xlm_r: Path) -> None:
    """Ours on LaBSE, as training encodes with it, and the peer's on XLM-R."""

    def error(rounded: np.ndarray, exact: np.ndarray) -> str:
        return f"{np.linalg.norm(rounded - exact) / np.linalg.norm(exact - exact.mean(0)):.2f}"

    name = "sentence-transformers/LaBSE"
    encoder, tokenizer = load_encoder(name), load_tokenizer(name)
    ids, states = tokenize(tokenizer, texts, peers.MAX_TOKENS), []
    folder = converted_encoder(encoder, fingerprint(encoder), tokenizer, ())
    assert folder, "LaBSE converts"
    for precision, batches in ("int8", Int8Encoder(folder)(ids)), ("fp32", encode(encoder, ids, 0)):
        start = perf_counter()
        states.append(pooled(batches, mean_pool).numpy())
        print(f"Encoding {len(ids)} posts in {precision} takes {perf_counter() - start:.1f} s.")
    in_fp32 = peers.load_onnx_runtime(xlm_r, "model.onnx", peers.BATCH, "mean_state")
    theirs = error(peers.load_int8(xlm_r, "mean_state")(texts), in_fp32(texts))
    print(f"A mean state moves by {error(*states)} of its spread, and the peer's by {theirs}.")


if __name__ == "__main__":
    posts = pd.read_csv(sys.argv[1], keep_default_na=False)["text"].tolist()
    print(f"The ready model's int8 products alone need {product_seconds(posts):.1f} s.")
    compare_states(posts[:COMPARED_POSTS], Path(sys.argv[2]))
