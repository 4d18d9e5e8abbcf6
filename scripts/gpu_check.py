"""Run each way of training and scoring on a tiny model, on a device and on the CPU, and compare.

Dropout is off, since each device draws its own random numbers. Nothing is downloaded.
"""

import os
import random
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from peft import LoraConfig, get_peft_model
from transformers import BertConfig, BertModel, BertTokenizer, PrinterCallback, set_seed

from modeling_polar import PolarError, PolarModel
from modeling_polar.inference import predict
from polar_trainer import PolarTrainer, PolarTrainingArguments, train
from polar_trainer.data.columns import ReadOptions
from polar_trainer.runtime.device import chosen_device
from polar_trainer.scoring.explain import reasons
from polar_trainer.scoring.loader import load_model
from polar_trainer.training.distill import distill

LABELS = ["vote", "pray", "feud"]
WORDS = [*LABELS, "the", "day", "town", "rain", "bus", "tea", "road"]
SMALL = {"folds": 2, "epochs": 2, "min_steps": 0, "min_batches": 1, "batch_size": 16}
SMALL |= {"head_width": 16, "dropout": 0, "language_dropout": 0}
RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
    "frozen": ("fast", {}),
    "upper layers": ("best", {"frozen_layers": 1}),
    "full tuning": ("polar-lda", {"members": {"all": {}}, "patience": 1}),
    "probe": ("probe", {}),
    "single label": ("fast", {"single_label": True}),
}
# The largest difference in a score that is taken for rounding.
TOLERANCES = {"scoring": {"fp32": 1e-4, "bf16": 0.03}, "training": {"fp32": 0.02, "bf16": 0.1}}


def posts() -> pd.DataFrame:
    generator, rows = random.Random(0), []
    for number in range(160):
        label = generator.choice(LABELS)
        words = [label, *generator.choices(WORDS[3:], k=generator.randint(3, 20))]
        row = {"text": " ".join(words), "language": ["eng", "hin"][number % 2]}
        rows.append(row | {name: int(name == label) for name in LABELS})
    return pd.DataFrame(rows)


def save_encoder() -> None:
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer(vocab={word: i for i, word in enumerate(vocabulary)}).save_pretrained("encoder")
    sizes: dict[str, Any] = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    sizes |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    set_seed(0)
    encoder = BertModel(BertConfig(vocab_size=len(vocabulary), num_hidden_layers=2, **sizes))
    encoder.embeddings.word_embeddings.weight.data *= 10  # words outweigh positions, as if trained
    encoder.save_pretrained("encoder")


def scores(model: Any) -> np.ndarray:
    return np.array([list(row["scores"].values()) for row in predict(model, posts(), None, None)])


def by_recipe(name: str, device: str, precision: str) -> np.ndarray:
    recipe, changes = RECIPES[name]
    settings = SMALL | changes | {"precision": precision}
    out = f"{name} {device} {precision}"
    return scores(
        train(posts(), recipe, out=out, backbone="encoder", settings=settings, device=device)
    )


def by_trainer(with_lora: bool, device: str, precision: str) -> np.ndarray:
    set_seed(0)
    head = {"type": "label_network", "dropout": 0}
    model: Any = PolarModel.from_encoder("encoder", LABELS, ["eng", "hin"], head=head)
    if with_lora:
        lora = LoraConfig(target_modules=r"encoders.*\.(query|value)", modules_to_save=["heads.0"])
        model = get_peft_model(model, lora)
    rows = posts().assign(labels=lambda frame: frame[LABELS].to_numpy().tolist())
    args = PolarTrainingArguments(
        "trainer", use_cpu=device == "cpu", bf16=precision == "bf16", disable_tqdm=True
    )
    trainer = PolarTrainer(model, args, train_dataset=rows, eval_dataset=rows)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    trainer.save_model()
    return scores(load_model("trainer"))


def by_distilling(device: str, precision: str) -> np.ndarray:
    """A CPU updates only the word embeddings that a batch uses, so theirs is a tiny rate here."""
    settings = {"backbone": "encoder", "min_steps": 20, "embedding_learning_rate": 1e-9}
    out = Path(f"student {device} {precision}")
    distill(
        posts(), "frozen cpu fp32", out, settings, ReadOptions(), (), precision, device, stock=True
    )
    return scores(load_model(out))


def scoring(name: str, device: str, precision: str) -> np.ndarray:
    return scores(load_model(f"{name} cpu fp32", precision, device))


def explaining(device: str, precision: str) -> np.ndarray:
    model = load_model("frozen cpu fp32", precision, device)
    return np.array(reasons(model, "the vote day", "eng", ["vote"])["vote"][0].fall / 10)


def checks() -> Iterator[tuple[str, str, Callable[[str, str], np.ndarray]]]:
    """Scoring comes last, since it reads the models that were trained on the CPU."""
    for name in RECIPES:
        yield "training", name, partial(by_recipe, name)
    yield "training", "PolarTrainer", partial(by_trainer, False)
    yield "training", "PolarTrainer with peft", partial(by_trainer, True)
    yield "training", "student", by_distilling
    for name in [*RECIPES, "student"]:
        yield "scoring", name, partial(scoring, name)
    yield "scoring", "explanation", explaining


def main(device: str, precisions: list[str]) -> int:
    failures = 0
    with TemporaryDirectory() as folder, chdir(folder):
        save_encoder()
        for kind, name, run in checks():
            os.environ["POLAR_CACHE"] = f"{folder}/reference-cache"
            expected = run("cpu", "fp32")
            os.environ["POLAR_CACHE"] = f"{folder}/cache"  # so that the device encodes for itself
            for precision in precisions:
                difference = np.abs(run(device, precision) - expected).max()
                failures += not (agrees := difference <= TOLERANCES[kind][precision])
                verdict = "ok" if agrees else "FAILED"
                print(f"{verdict:6} {kind}, {name}, {precision}: within {difference:.1e}")
    return int(failures > 0)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="default: cuda")
    parser.add_argument(
        "--precisions", nargs="+", choices=["fp32", "bf16"], default=["fp32", "bf16"]
    )
    args = parser.parse_args()
    try:
        sys.exit(main(chosen_device(args.device).type, args.precisions))
    except PolarError as error:
        sys.exit(str(error))
