"""What the default recipe gives a user: against TF-IDF, and in a language that it has not seen.

The models are scored on test. Stop it at any time. The same command goes on from there.
"""

import json
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
from datasets import Dataset
from experiments import Experiment, main, run_name
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from polar_trainer import evaluate, train
from polar_trainer.data.columns import Reading
from polar_trainer.data.corpus import in_languages, label_matrix, label_names, read_corpus
from polar_trainer.data.sources import required_split
from polar_trainer.decision.thresholds import fit_threshold
from polar_trainer.evaluation.f1 import label_f1
from polar_trainer.evaluation.outcomes import Outcomes
from polar_trainer.grids import Grid
from polar_trainer.recipes.loading import parse_changes

FEW_ROWS = 300


def slices(args: Namespace) -> dict[str, Grid]:
    """Each language as a user's file, with no language column, at 300 rows and at full size."""
    training, test = (_corpus(args, split) for split in ("train", "test"))
    codes, tables = args.languages or sorted(set(training["language"][:])), {}
    for title, size in {f"{FEW_ROWS} rows": FEW_ROWS, "All rows": len(training)}.items():
        scores = []
        for code in codes:
            own = in_languages(training, [code]).shuffle(seed=0)
            own = own.select(range(min(size, len(own))))
            inputs = Experiment("fast", parse_changes(args.set), [code, *args.labels])
            folder = args.out / "slices" / f"{run_name(inputs, args)}-{len(own)}"
            scores.append(_both_scores(own, in_languages(test, [code]), folder, args))
        rows = zip([*codes, "mean"], [*scores, np.mean(scores, axis=0)], strict=True)
        tables[title] = [["", "TF-IDF", "fast", "difference"]] + [
            [name, f"{baseline:.3f}", f"{fast:.3f}", f"{fast - baseline:+.3f}"]
            for name, (baseline, fast) in rows
        ]
    return tables


def unseen(args: Namespace) -> dict[str, Grid]:
    """Languages that training never saw, which get the pooled settings."""
    inputs = Experiment("fast", parse_changes(args.set), args.left_out)
    model = args.out / f"unseen-{run_name(inputs, args)}"
    if not (model / "config.json").exists():
        others = sorted(set(_corpus(args, "train")["language"][:]) - set(args.left_out))
        train(args.data, out=model, languages=others, settings=inputs.settings)
    if not (saved := model / "test.safetensors").exists():
        evaluate(args.data, model, languages=args.left_out, precision="auto", save=saved)
    outcomes, measures = Outcomes.load(saved), []
    for code in args.left_out:
        own = outcomes.rows(outcomes.languages == code)
        columns = zip(own.references.T, own.scores.T, strict=True)
        areas = [roc_auc_score(t[t >= 0], s[t >= 0]) for t, s in columns if {0, 1} <= set(t)]
        measures.append([np.mean(areas), own.report()["macro_f1"]])
    rows = zip([*args.left_out, "mean"], [*measures, np.mean(measures, axis=0)], strict=True)
    grid = [[name, f"{area:.3f}", f"{f1:.3f}"] for name, (area, f1) in rows]
    return {"Languages left out of training": [["", "mean AUC", "macro-F1"], *grid]}


def tf_idf_decisions(texts: list[str], labels: np.ndarray, new_texts: list[str]) -> np.ndarray:
    """Character 1- to 5-grams, balanced logistic regression, and thresholds fitted out of fold."""
    words = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True)
    features, new_features = words.fit_transform(texts), words.transform(new_texts)
    decisions = np.zeros((len(new_texts), labels.shape[1]), bool)
    for label, targets in enumerate(labels.T):
        if (rarer := np.bincount(targets, minlength=2).min()) < 2:
            continue
        model = LogisticRegression(C=2, class_weight="balanced", solver="liblinear", random_state=0)
        folds = StratifiedKFold(min(5, rarer), shuffle=True, random_state=0)
        held_out = cross_val_predict(model, features, targets, cv=folds, method="predict_proba")
        scores = model.fit(features, targets).predict_proba(new_features)
        decisions[:, label] = scores[:, 1] >= fit_threshold(held_out[:, 1], targets)
    return decisions


def _both_scores(training: Dataset, test: Dataset, folder: Path, args: Namespace) -> list[float]:
    """Macro-F1 of TF-IDF and of the default recipe, on the labels that every training row has."""
    if not (result := folder / "scores.json").exists():
        names = label_names(training)
        names = np.array(names)[(label_matrix(training, names) >= 0).all(axis=0)].tolist()
        texts, new_texts = training["text"][:], test["text"][:]
        labels, truth = label_matrix(training, names), label_matrix(test, names)
        baseline = tf_idf_decisions(texts, labels, new_texts)

        file = folder / "rows.parquet"
        columns = dict(zip(names, labels.T, strict=True))
        Dataset.from_dict({"text": texts} | columns).to_parquet(file)
        model = train(file, out=folder / "model", labels=names, settings=parse_changes(args.set))
        called = [[name in row["labels"] for name in names] for row in model.predict(new_texts)]
        scores = [np.nanmean(label_f1(own, truth)) for own in (baseline, np.array(called))]
        shutil.rmtree(folder)
        folder.mkdir()
        result.write_text(json.dumps(scores))
    return json.loads(result.read_bytes())


def _corpus(args: Namespace, split: str) -> Dataset:
    reading = Reading(labels=args.labels)
    return read_corpus(required_split(args.data, split, reading, ()), reading)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--languages", nargs="+", default=[], help="of the slices (default: all)")
    parser.add_argument("--labels", nargs="+", default=[], help="of the slices (default: all)")
    parser.add_argument("--left-out", nargs="+", default=["nep", "pol", "swa"])
    sys.exit(main(parser, "polar", {"slices": slices, "unseen": unseen}))
