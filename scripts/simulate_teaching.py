"""How much the learner gets from chosen rows, with the true labels of training rows as answers.

Three fifths of a file are the posts to choose from, and the rest are only scored. Each result is
kept in --out, and the vectors in the cache, so a stopped run goes on where it was.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from experiments import main, split_frame
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from polar_trainer import train
from polar_trainer.data.checked_file import CHANCE, DEFINITION, DRAW, ENCODER, KEY, Label
from polar_trainer.data.checked_file import CHOSEN as CHOSEN_DRAW
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.in_memory import memory_tables
from polar_trainer.labelling.checked_rows import Pick
from polar_trainer.labelling.draw import draw_more
from polar_trainer.labelling.learner import Learner, is_random_turn
from polar_trainer.labelling.posts import Posts
from polar_trainer.labelling.quality import quality
from polar_trainer.metrics.score_tables import Grid
from polar_trainer.recipes.parser import load_recipe
from polar_trainer.runtime.files import atomic_write
from polar_trainer.runtime.fingerprint import fingerprint
from polar_trainer.training.members.post_vectors import PostVectors, TextEncoder

MIXED = "mixed"
# No setting of the learner was chosen on any of these labels, in any language.
DESCRIPTIONS = {
    "gender/sexual": "Hostility towards people because of their gender or sexual orientation.",
    "political": "Hostility towards a political party, an ideology or their supporters.",
    "extreme_language": "The post uses extreme, absolute language that pits us against them.",
    "lack_of_empathy": "The writer shows no empathy for what other people feel or suffer.",
    "invalidation": "The post denies a group's identity or its right to exist.",
    "surprise": "The writer is surprised or astonished.",
    "sadness": "The writer is sad or unhappy.",
    "joy": "The writer is happy or joyful.",
}
TASKS = (
    "polar deu gender/sexual",
    "polar zho political",
    "polar zho extreme_language",
    "polar zho lack_of_empathy",
    "polar mixed gender/sexual",
    "polar mixed political",
    "polar mixed invalidation",
    "brighter ukr surprise",
    "brighter hin sadness",
    "brighter hin joy",
    "brighter mixed surprise",
    "brighter mixed sadness",
    "brighter mixed joy",
)
# A label above the first rate loses positive rows at random, down to the second.
HIGHEST_RATE, THINNED_RATE = 0.1, 0.05
MIXED_ROWS, POOL_SHARE, ROUND, CHOSEN = 5000, 0.6, 10, 150
CHOSEN_SIZES, RANDOM_SIZES = (0, 20, 50, 100, 150, 300), (0, 50, 150, 300, 450, 750, 1000)
# The learner's own prior on the weights, as scikit-learn's C.
PEER_C = 4.0

Answers = dict[int, dict[str, int]]


class Trial:
    """One label in one file, split by one seed."""

    def __init__(self, task: str, seed: int, args: Namespace) -> None:
        self.task, self.seed, self.args = task, seed, args
        self.name = task.split()[2]
        self.label = Label(self.name, DESCRIPTIONS[self.name])

    @cached_property
    def frames(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The posts and the other rows, each in random order and with the same rate."""
        benchmark, language, name = self.task.split()
        rows = _file(self.args.data if benchmark == "polar" else self.args.brighter, language)
        rows = rows.dropna(subset=name).sample(frac=1, random_state=self.seed)
        yes, no = rows[rows[name] == 1], rows[rows[name] == 0]
        if len(yes) > HIGHEST_RATE * len(rows):
            yes = yes.head(round(len(no) * THINNED_RATE / (1 - THINNED_RATE)))
        posts = pd.concat([part.head(round(POOL_SHARE * len(part))) for part in (yes, no)])
        others = pd.concat([yes, no]).drop(posts.index)
        return posts.sample(frac=1, random_state=self.seed), others

    @cached_property
    def vectors(self) -> PostVectors:
        posts = self.frames[0]
        vectors = PostVectors([*posts["text"]], [*posts["language"]], _encoder(self.args.backbone))
        vectors.encode()
        return vectors

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.vectors, [self.label])

    @cached_property
    def truth(self) -> np.ndarray:
        return self.frames[0][self.name].to_numpy(int)

    @cached_property
    def other_truth(self) -> np.ndarray:
        return self.frames[1][self.name].to_numpy(int)

    @cached_property
    def other_features(self) -> np.ndarray:
        values = self.vectors.of_texts([*self.frames[1]["text"]])
        self.learner.rows({})
        return self.learner.priors[0].space.features(values)

    def answers(self, posts: Any) -> Answers:
        return {int(post): {self.name: int(self.truth[post])} for post in posts}

    def choose(self, size: int, at_a_time: int = ROUND, learner: Learner | None = None) -> Answers:
        answers: Answers = {}
        while len(answers) < min(size, len(self.truth)):
            answers |= self.answers((learner or self.learner).fit(answers).queue(at_a_time))
        return answers

    def scored(self, answers: Answers, learner: Learner | None = None) -> dict[str, float]:
        """On the other rows."""
        features, truth = (learner := learner or self.learner).rows(answers)
        classifier = learner.priors[0].fit(features, truth[:, 0])
        scores = expit(classifier.logits(self.other_features))
        return self.figures(scores, scores >= classifier.threshold)

    def figures(self, scores: Any, flags: Any) -> dict[str, float]:
        return {
            "precision": average_precision_score(self.other_truth, scores),
            "f1": f1_score(self.other_truth, flags),
            "flagged": float(np.mean(flags)),
            "rate": float(self.other_truth.mean()),
        }


@cache
def _frame(data: str) -> pd.DataFrame:
    return split_frame(data, "train").drop_duplicates("text")


def _file(data: str, language: str) -> pd.DataFrame:
    rows = _frame(data)
    if language != MIXED:
        return rows[rows["language"] == language]
    each = MIXED_ROWS // rows["language"].nunique()
    return rows.sample(frac=1, random_state=0).groupby("language").head(each)


@cache
def _encoder(backbone: str) -> TextEncoder:
    return TextEncoder(load_recipe("taught", {"backbone": backbone}))


def results(args: Namespace, *measures: Callable[[Trial], Iterator[dict]]) -> pd.DataFrame:
    rows = []
    for task in args.tasks:
        for seed in range(args.seeds):
            trial = Trial(task, seed, args)
            for measure in measures:
                name = fingerprint(task, seed, args.data, args.brighter, args.backbone)
                if not (file := args.out / "results" / f"{measure.__name__}-{name}.json").exists():
                    print(f"{task}, seed {seed}: {measure.__name__}", file=sys.stderr)
                    found = json.dumps([*measure(trial)])
                    with atomic_write(file) as temporary:
                        temporary.write_text(found)
                rows += [{"task": task} | row for row in json.loads(file.read_bytes())]
    return pd.DataFrame(rows)


def ours(trial: Trial) -> Iterator[dict]:
    chosen = [*trial.choose(max(CHOSEN_SIZES))]
    for size in CHOSEN_SIZES:
        yield {"way": "chosen", "size": size} | trial.scored(trial.answers(chosen[:size]))
    for size in RANDOM_SIZES:
        posts = range(min(size, len(trial.truth)))
        yield {"way": "random", "size": size} | trial.scored(trial.answers(posts))


def small_text(trial: Trial) -> Iterator[dict]:
    """It cannot read a description, so it starts from our first rows, until both classes show."""
    import small_text as peer

    features, _ = trial.learner.rows(trial.answers(range(len(trial.truth))))
    rounds = ([*trial.choose(size)] for size in range(ROUND, len(features), ROUND))
    first = np.array(next(posts for posts in rounds if np.ptp(trial.truth[posts])))
    dataset = peer.SklearnDataset(features, trial.truth, target_labels=np.arange(2))
    factory = peer.SklearnClassifierFactory(LogisticRegression(C=PEER_C), 2)
    learner = peer.PoolBasedActiveLearner(factory, peer.LeastConfidence(), dataset)
    learner.initialize_data(first, trial.truth[first])
    for size in CHOSEN_SIZES[1:]:
        while len(learner.indices_labeled) < min(size, len(features) - ROUND):
            learner.update(trial.truth[learner.query(ROUND)])
        scores = learner.classifier.model.predict_proba(trial.other_features)[:, 1]
        yield {"way": "small-text", "size": size} | trial.figures(scores, scores >= 0.5)


def curves(args: Namespace) -> dict[str, Grid]:
    found = results(args, ours, *([] if args.no_peer else [small_text]))
    means = found.pivot_table("precision", "task", ["way", "size"], sort=False)
    means.loc["mean"] = means.mean()
    rates = found.groupby("task")["rate"].mean()
    columns = {"Description alone": ("chosen", 0), "150 chosen": ("chosen", CHOSEN)}
    columns |= {} if args.no_peer else {"small-text, 150": ("small-text", CHOSEN)}
    columns |= {f"{size:,} random": ("random", size) for size in (150, 450, 750, 1000)}
    grid = [["", "Rate", *columns]]
    for task, row in means.iterrows():
        cells = (f"{row[column]:.3f}" for column in columns.values())
        grid.append([str(task), f"{rates.get(task, rates.mean()):.1%}", *cells])
    _plot(means.drop("mean"), args.out / "teaching.png")
    return {"Average precision on the other rows": grid}


def _plot(means: pd.DataFrame, file: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    is_mixed = means.index.str.contains(MIXED)
    panels = {"One language": means[~is_mixed], "Mixed languages": means[is_mixed]}
    for axes, (title, rows) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for way in means.columns.unique("way"):
            axes.plot(rows[way].mean().sort_index(), marker=".", label=way)
        axes.axhline(rows["chosen", 0].mean(), color="grey", ls=":", label="description alone")
        axes.set(title=title, xlabel="Answers", ylabel="Average precision")
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(file, dpi=100)


def other_starts(trial: Trial) -> Iterator[dict]:
    for at_a_time in ROUND, 50, CHOSEN:
        answers = trial.choose(CHOSEN, at_a_time)
        yield {"way": f"A description, {at_a_time} at a time"} | trial.scored(answers)
    # They come from the posts, so that no other row is given away.
    examples = tuple(trial.frames[0]["text"][trial.truth == 1][:3])
    for way, label in {
        "Three example texts": Label(trial.name, "", examples),
        "Both": trial.label._replace(examples=examples),
    }.items():
        learner = Learner(trial.vectors, [label])
        yield {"way": way} | trial.scored(trial.choose(CHOSEN, learner=learner), learner)


def starts(args: Namespace) -> dict[str, Grid]:
    return {"150 chosen rows": _decisions_grid(results(args, other_starts))}


def trained_models(trial: Trial) -> Iterator[dict]:
    answers, others = trial.choose(CHOSEN), trial.frames[1][["text", "language"]]
    yield {"way": "The learner"} | trial.scored(answers)
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "checked.csv"), Path(folder, "model")
        rows = trial.frames[0].iloc[[*answers]][["text", trial.name]]
        cells = {DEFINITION + trial.name: trial.label.description, DRAW: CHOSEN_DRAW, CHANCE: ""}
        rows.assign(**cells, **{KEY: "", ENCODER: trial.args.backbone}).to_csv(file, index=False)
        trial.frames[0][["text"]].to_csv(posts := Path(folder, "posts.csv"), index=False)
        is_default = trial.args.backbone == load_recipe("taught").backbone
        backbone = None if is_default else trial.args.backbone
        for way, trained in {
            "The saved model": lambda: train(file, out=out, posts=posts),
            "Without the posts": lambda: train(file, out=out),
            "The recipe fast": lambda: train(file, "fast", out=out, backbone=backbone),
        }.items():
            predictions = trained().predict(others)
            scores = [prediction["scores"][trial.name] for prediction in predictions]
            yield {"way": way} | trial.figures(scores, [bool(p["labels"]) for p in predictions])


def models(args: Namespace) -> dict[str, Grid]:
    return {"Models from 150 chosen rows": _decisions_grid(results(args, trained_models))}


def _decisions_grid(found: pd.DataFrame) -> Grid:
    grid = [["", "Average precision", "F1", "Flagged ÷ true rate", "In 8 runs of 10"]]
    for way, rows in found.groupby("way", sort=False):
        low, median, high = (rows["flagged"] / rows["rate"]).quantile([0.1, 0.5, 0.9])
        means = (f"{rows[name].mean():.3f}" for name in ("precision", "f1"))
        grid.append([str(way), *means, f"{median:.2f}", f"{low:.2f} to {high:.2f}"])
    return grid


def page_sessions(trial: Trial) -> Iterator[dict]:
    """As on the labelling page, with its random rows among the chosen ones."""
    [table] = memory_tables(trial.frames[0][["text"]], ["train"])
    posts, learner = Posts(table, ReadOptions()), trial.learner
    answers: Answers = {}
    picks: list[Pick] = []
    for size in 150, 300, 600:
        while len(answers) < min(size, len(posts) // 2):
            fit = learner.fit(answers)
            waiting = [post for post, _ in picks if post not in answers]
            if not is_random_turn(len(answers)):
                count = next(n for n in range(1, ROUND + 1) if _ends_run(len(answers) + n, n))
                answers |= trial.answers(fit.queue(count, waiting))
            elif waiting:
                answers |= trial.answers(waiting[:1])
            else:
                picks += draw_more(posts, fit.scores.T, picks, trial.seed)
        found = quality(learner, answers, picks)[trial.name]
        low, high = found.f1[1:] if found.f1 else (None, None)
        estimate = {"said": found.f1 and found.f1.value, "low": low, "high": high}
        yield {"size": size, "helps": found.helps} | estimate | trial.scored(answers)


def _ends_run(answered: int, chosen: int) -> bool:
    return is_random_turn(answered) or chosen == ROUND


def intervals(args: Namespace) -> dict[str, Grid]:
    grid = [["Answers", "Average precision", "Runs", "With an interval", "It holds"]]
    grid[0] += ["Its width", "F1 said", "F1 found", "Helps: yes, no"]
    for size, rows in results(args, page_sessions).groupby("size"):
        told = rows.dropna(subset="said").astype({"said": float, "low": float, "high": float})
        counts = len(rows), len(told), told["f1"].between(told["low"], told["high"]).sum()
        means = (told["high"] - told["low"]).mean(), told["said"].mean(), told["f1"].mean()
        helps = ", ".join(str(told["helps"].eq(verdict).sum()) for verdict in (True, False))
        cells = *map(str, counts), *(f"{mean:.2f}" * bool(len(told)) for mean in means), helps
        grid.append([str(size), f"{rows['precision'].mean():.3f}", *cells])
    return {"The F1 that the page shows, against that on the other rows": grid}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--brighter", default="brighter", help="a folder, in place of downloading brighter")
    add("--backbone", default=load_recipe("taught").backbone)
    add("--tasks", nargs="+", default=TASKS, metavar='"BENCHMARK LANGUAGE LABEL"')
    add("--seeds", type=int, default=3)
    add("--no-peer", action="store_true", help="leave small-text out")
    parts = curves, starts, intervals, models
    sys.exit(main(parser, "polar", {part.__name__: part for part in parts}))
