"""What people would use instead. It imports nothing of polar-lda.

    peers.py train PEER ROWS FOLDER
    peers.py label PEER POSTS FOLDER OUT

A peer trains on four fifths of the rows, and the rest fit its thresholds. Each imports only what it
needs, since imports are timed too.
"""

import json
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd

XLM_R = "FacebookAI/xlm-roberta-base"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS, BATCH, SETFIT_STEPS = 256, 32, 200
INT8_BATCHES = 2, 4, 8, 16, 32
MULTI_LABEL = "multi_label_classification"

# From texts to scores [texts, labels].
Scorer = Callable[[list[str]], np.ndarray]


def train_trainer(texts: list[str], labels: np.ndarray, folder: Path) -> None:
    """The stock `Trainer` with dynamic padding, and its default epochs and rate."""
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(MINILM)
    model = hf.AutoModelForSequenceClassification.from_pretrained(
        MINILM, num_labels=labels.shape[1], problem_type=MULTI_LABEL
    )
    token_ids = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
    rows = zip(token_ids, labels.astype(float).tolist(), strict=True)
    trainer = hf.Trainer(
        model,
        hf.TrainingArguments(str(folder), per_device_train_batch_size=16, save_strategy="no"),
        train_dataset=[{"input_ids": ids, "labels": targets} for ids, targets in rows],
        processing_class=tokenizer,
    )
    trainer.train()
    trainer.save_model()


def load_pipeline(folder: Path, by_length: bool) -> Scorer:
    from transformers import pipeline

    classify: Any = pipeline("text-classification", str(folder), device="cpu", top_k=None)
    names = list(classify.model.config.id2label.values())

    def scores(texts: list[str]) -> np.ndarray:
        order = np.arange(len(texts))
        if by_length:
            order = np.argsort([len(ids) for ids in classify.tokenizer(texts)["input_ids"]])
        ordered = [texts[row] for row in order]
        results = classify(ordered, batch_size=BATCH, truncation=True, max_length=MAX_TOKENS)
        table = pd.DataFrame([{entry["label"]: entry["score"] for entry in row} for row in results])
        return table[names].to_numpy()[np.argsort(order)]

    return scores


def load_onnx_runtime(folder: Path, graph: str, batch: int, output: str = "logits") -> Scorer:
    """The pipelines' model, sorted by length, with neither torch nor transformers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer

    options = SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    session = InferenceSession(folder / graph, options, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    pad_id = tokenizer.token_to_id("<pad>")

    def scores(texts: list[str]) -> np.ndarray:
        token_ids = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order, outputs = np.argsort([len(ids) for ids in token_ids]), []
        for start in range(0, len(texts), batch):
            rows = [token_ids[row] for row in order[start : start + batch]]
            input_ids = np.array([ids + [pad_id] * (len(rows[-1]) - len(ids)) for ids in rows])
            inputs = {"input_ids": input_ids, "attention_mask": (input_ids != pad_id).astype(int)}
            outputs += session.run([output], inputs)
        values = np.concatenate(outputs)[np.argsort(order)]
        return 1 / (1 + np.exp(-values)) if output == "logits" else values

    return scores


def load_int8(folder: Path, output: str = "logits") -> Scorer:
    return load_onnx_runtime(folder, "int8.onnx", int((folder / "batch").read_text()), output)


def choose_batch(file: str, folder: str) -> None:
    """The batch size at which the int8 peer labels these posts fastest."""
    texts, seconds = pd.read_csv(file, keep_default_na=False)["text"].tolist(), {}
    for batch in INT8_BATCHES:
        scorer = load_onnx_runtime(Path(folder), "int8.onnx", batch)
        seconds[batch] = timeit(partial(scorer, texts), number=1)
    Path(folder, "batch").write_text(str(min(seconds, key=seconds.__getitem__)))


def train_setfit(texts: list[str], labels: np.ndarray, folder: Path) -> None:
    """Its defaults would take every pair of rows, which is some hundred thousand steps."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM, multi_target_strategy="one-vs-rest")
    settings = TrainingArguments(
        str(folder), max_steps=SETFIT_STEPS, save_strategy="no", report_to="none"
    )
    rows = Dataset.from_dict({"text": texts, "label": labels.tolist()})
    Trainer(model, settings, train_dataset=rows).train()
    model.save_pretrained(folder)


def load_setfit(folder: Path) -> Scorer:
    from setfit import SetFitModel

    return partial(SetFitModel.from_pretrained(str(folder)).predict_proba, as_numpy=True)


def train_model2vec(texts: list[str], labels: np.ndarray, folder: Path) -> None:
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_pretrained(folder.with_name("static"))
    # Its columns are the sorted names.
    model.fit(texts, [[f"{label:03}" for label in np.flatnonzero(row)] for row in labels])
    model.to_pipeline().save_pretrained(str(folder))


def load_model2vec(folder: Path) -> Scorer:
    from model2vec.inference import StaticModelPipeline

    return StaticModelPipeline.from_pretrained(folder).predict_proba


def train_tf_idf(texts: list[str], labels: np.ndarray, folder: Path) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
        OneVsRestClassifier(LogisticRegression(C=2, class_weight="balanced", solver="liblinear")),
    )
    (folder / "model.pickle").write_bytes(pickle.dumps(model.fit(texts, labels)))


def load_tf_idf(folder: Path) -> Scorer:
    return pickle.loads((folder / "model.pickle").read_bytes()).predict_proba


TRAINERS = {
    "trainer": train_trainer,
    "setfit": train_setfit,
    "model2vec": train_model2vec,
    "tf-idf": train_tf_idf,
}
LOADERS: dict[str, Callable[[Path], Scorer]] = {
    "pipeline": partial(load_pipeline, by_length=False),
    "sorted-pipeline": partial(load_pipeline, by_length=True),
    "onnx-runtime": partial(load_onnx_runtime, graph="model.onnx", batch=BATCH),
    "int8-peer": load_int8,
    "trainer": partial(load_pipeline, by_length=True),
    "setfit": load_setfit,
    "model2vec": load_model2vec,
    "tf-idf": load_tf_idf,
}


def train(peer: str, file: str, folder: str) -> None:
    from sklearn.metrics import precision_recall_curve

    rows = pd.read_csv(file, keep_default_na=False).drop(columns="language")
    texts, cut = rows.pop("text").tolist(), len(rows) * 4 // 5
    Path(folder).mkdir(parents=True)
    TRAINERS[peer](texts[:cut], rows.to_numpy()[:cut], Path(folder))
    thresholds = {}
    for label, scores in zip(rows, LOADERS[peer](Path(folder))(texts[cut:]).T, strict=True):
        precision, recall, cuts = precision_recall_curve(rows[label][cut:], scores)
        f1 = precision * recall / (precision + recall).clip(1e-9)
        thresholds[label] = float(cuts[f1[:-1].argmax()])
    Path(folder, "thresholds.json").write_text(json.dumps(thresholds))


def label(peer: str, file: str, folder: str, out: str) -> None:
    posts = pd.read_csv(file, keep_default_na=False)
    scores = LOADERS[peer](Path(folder))(posts["text"].tolist())
    thresholds = json.loads(Path(folder, "thresholds.json").read_bytes())
    for (name, threshold), column in zip(thresholds.items(), scores.T, strict=True):
        posts[f"score_{name}"], posts[f"pred_{name}"] = column, (column >= threshold).astype(int)
    posts.to_csv(out, index=False)


def untrained_xlm_r(folder: str, *labels: str) -> None:
    """For the stock pipelines. It is as slow as a trained one, and its scores mean nothing."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    (tokenizer := AutoTokenizer.from_pretrained(XLM_R)).save_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(
        XLM_R, num_labels=len(labels), problem_type=MULTI_LABEL, attn_implementation="eager"
    )
    model.save_pretrained(folder)
    example = dict(tokenizer(["One text.", "And another text."], padding=True, return_tensors="pt"))
    shapes = {name: [torch.export.Dim.DYNAMIC] * 2 for name in example}

    class WithMeanState(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, input_ids: Any, attention_mask: Any) -> tuple[Any, Any]:
            states = self.model.roberta(input_ids, attention_mask)[0]
            weights = attention_mask[:, None].float()
            return self.model.classifier(states), (weights @ states)[:, 0] / weights.sum(-1)

    graph, outputs = Path(folder, "model.onnx"), ["logits", "mean_state"]
    program: Any = torch.onnx.export(
        WithMeanState().eval(), kwargs=example, dynamic_shapes=shapes, output_names=outputs
    )
    program.save(graph, external_data=True)
    quantize_dynamic(graph, Path(folder, "int8.onnx"))
    Path(folder, "thresholds.json").write_text(json.dumps(dict.fromkeys(labels, 0.5)))


def static_minilm(folder: str) -> None:
    """The vectors that model2vec's classifier starts from."""
    from model2vec.distill import distill

    distill(MINILM).save_pretrained(folder)


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {
        "train": train,
        "label": label,
        "xlm-r": untrained_xlm_r,
        "batch": choose_batch,
        "static": static_minilm,
    }
    commands[sys.argv[1]](*sys.argv[2:])
