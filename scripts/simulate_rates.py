"""How often the report's intervals hold the true rate, how wide they are, and how often it errs.

Files of posts are drawn from a run's out-of-fold rows, and their true labels play the checker.
The parts `clusters` and `weights` make up their files, and need no run.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from experiments import main
from scipy.special import expit, logit
from scipy.stats import binom, norm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from modeling_polar.conventions import UNKNOWN
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.corpus import in_languages, label_matrix, read_corpus
from polar_trainer.data.sources import required_split
from polar_trainer.labelling.breakdowns import rate_figures
from polar_trainer.labelling.clusters import Clusters
from polar_trainer.labelling.contrasts import VERDICTS, Traits, changes, differences, judge
from polar_trainer.labelling.draw import drawn_rows, sampling_chances
from polar_trainer.labelling.label_rates import (
    ESTIMATE,
    FLAGGED,
    Answers,
    Count,
    LabelRates,
    RateEstimator,
)
from polar_trainer.metrics.intervals import Interval
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.score_tables import Grid

RATES, SIZES, CHECKED = (0.01, 0.05, 0.2, 0.5), (100, 300, 1000), 300
DRAWS_A_FILE = 10
GROUPS, DAYS = (0.5, 0.25, 0.15, 0.1), 180
# For a label to be drawn from.
LEAST_POSITIVES = 20
START = np.datetime64("2026-01-01")

Random = np.random.Generator
# Scores and true labels [rows, labels], to draw files from.
Pool = tuple[np.ndarray, np.ndarray]


def held_out(file: Path) -> Outcomes:
    """The out-of-fold rows that have every label."""
    rows = Outcomes.load(file).out_of_fold()
    return rows.rows((rows.references != UNKNOWN).all(axis=1))


def pools(args: Namespace, random: Random) -> dict[str, Pool]:
    """Noise is as sure of itself as the real model, and knows nothing."""
    rows = held_out(args.run)
    return {
        "Out of fold": (rows.scores, rows.references),
        "Another language": foreign_model(args, rows.labels),
        "Noise": (random.permutation(rows.scores), rows.references),
    }


def foreign_model(args: Namespace, labels: list[str]) -> Pool:
    """Character n-grams that learn from one language's training rows, and score another's."""
    tables = required_split(args.data, "train", ReadOptions(), args.foreign)
    corpus = read_corpus(tables, ReadOptions())
    source, target = (in_languages(corpus, [code]) for code in args.foreign)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=2)
    seen, unseen = grams.fit_transform(source["text"][:]), grams.transform(target["text"][:])
    scores = [
        LogisticRegression(C=10, solver="liblinear").fit(seen, truth).predict_proba(unseen)[:, 1]
        for truth in label_matrix(source, labels).T
    ]
    return np.transpose(scores), label_matrix(target, labels)


def file_at(truth: np.ndarray, rates: np.ndarray, random: Random) -> np.ndarray:
    """Rows for a file whose posts have these chances of being positive."""
    positives, negatives = (np.flatnonzero(truth == value) for value in (1, 0))
    is_positive = random.random(len(rates)) < rates
    return np.where(
        is_positive, *(random.choice(rows, len(rates)) for rows in (positives, negatives))
    )


def samples(
    guide: np.ndarray, size: int, count: int, random: Random, weights: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows and weights of `count` samples, as `polar sample` draws them."""
    one_group = np.zeros(len(guide), np.int8)
    chances = sampling_chances(guide, one_group, size, weights)
    for rows in (drawn_rows(chances, one_group, random) for _ in range(count)):
        yield rows, 1 / chances[rows]


def estimator(
    scores: np.ndarray, truth: np.ndarray, sample: tuple[np.ndarray, np.ndarray]
) -> RateEstimator:
    return RateEstimator(scores, Answers(sample[0], truth[sample[0]].astype(float), sample[1]))


def interval(found: RateEstimator) -> Interval:
    rate = found.rate()
    assert rate is not None
    return rate.interval()


def plain_width(rate: float, size: int) -> float:
    """The mean width of Wilson's interval, for a plain count of a simple random sample."""
    counts, z = np.arange(size + 1), norm.ppf(0.975)
    widths = 2 * z * np.sqrt(counts * (size - counts) / size + z**2 / 4) / (size + z**2)
    return float(binom.pmf(counts, size, rate) @ widths)


def coverage(args: Namespace) -> dict[str, Grid]:
    """Each file is made to have a rate of one label, the labels taking turns."""
    random = np.random.default_rng(0)
    grid = [["Scores", "True rate", *(f"{size:,} checked" for size in SIZES)]]
    for name, (all_scores, references) in pools(args, random).items():
        usable = np.flatnonzero(references.sum(axis=0) >= LEAST_POSITIVES)
        area = np.mean([roc_auc_score(references[:, n], all_scores[:, n]) for n in usable])
        for rate in RATES:
            found: dict[int, list[tuple[bool, float]]] = {size: [] for size in SIZES}
            for number in range(args.draws // DRAWS_A_FILE):
                label = usable[number % len(usable)]
                rates = np.arange(args.posts) < rate * args.posts
                rows = file_at(references[:, label], rates, random)
                scores, truth = all_scores[rows, label], references[rows, label]
                for size in SIZES:
                    for sample in samples(scores[:, None], size, DRAWS_A_FILE, random):
                        _, low, high = interval(estimator(scores, truth, sample))
                        assert 0 <= low < high <= 1
                        found[size].append((low <= truth.mean() <= high, high - low))
            means = {size: np.mean(trials, axis=0) for size, trials in found.items()}
            cells = [
                f"{held:.1%} ({width / plain_width(rate, n):.2f})"
                for n, (held, width) in means.items()
            ]
            grid.append([f"{name}, AUC {area:.2f}", f"{rate:.0%}", *cells])
    return {
        "How often the interval holds the true rate (and its width beside a plain count's)": grid
    }


def width(args: Namespace) -> dict[str, Grid]:
    """At the labels' own rates, for a sample that is drawn for one label, for all, or evenly."""
    rows, random = held_out(args.run), np.random.default_rng(0)
    file = random.choice(len(rows.keys), args.posts)
    truth, real = rows.references[file], rows.scores[file]
    noise, table = random.permutation(real), []
    for label in range(len(rows.labels)):
        plans = [
            (real, real[:, [label]]),
            (real, real),
            (real, real[:, :1] * 0),
            (noise, noise[:, [label]]),
        ]
        ratios = []
        for scores, guide in plans:
            drawn = samples(guide, CHECKED, args.draws // DRAWS_A_FILE, random)
            found = np.array(
                [interval(estimator(scores[:, label], truth[:, label], s)) for s in drawn]
            )
            ratios.append(
                np.mean(found[:, 2] - found[:, 1]) / plain_width(truth[:, label].mean(), CHECKED)
            )
        table.append([truth[:, label].mean(), *ratios])
    grid = [["Label", "Its rate", "Drawn for it", "Drawn for all", "Drawn evenly", "Noise"]]
    for name, (rate, *ratios) in zip(
        [*rows.labels, "mean"], [*table, np.mean(table, axis=0)], strict=True
    ):
        grid.append([name, f"{rate:.0%}", *(f"{ratio:.2f}" for ratio in ratios)])
    return {f"Width at {CHECKED} checked posts, as a share of a plain count's": grid}


def clear_contrasts(
    rows: Outcomes,
    file: np.ndarray,
    groups: np.ndarray,
    days: np.ndarray,
    size: int,
    random: Random,
) -> list[dict]:
    """What the summary would claim. The first label is the main one. A `size` of 0 checks none."""
    scores, truth, everyone = rows.scores[file], rows.references[file], np.ones(len(file), bool)
    if size:
        [sample] = samples(scores, size, 1, random)
    labels = {
        name: LabelRates(None, estimator(scores[:, n], truth[:, n], sample), n == 0)
        if size
        else LabelRates(Count(rows.decisions[file, n], everyone), None, n == 0)
        for n, name in enumerate(rows.labels)
    }
    members = {str(group): np.flatnonzero(groups == group) for group in np.unique(groups)}
    traits, times = Traits(Clusters.apart(len(file))), (days - days.min()) / np.ptp(days)
    trends = changes(labels, np.arange(len(file)), times, traits, "change")
    questions = [differences(labels, members, traits), trends]
    judge(questions, labels)
    verdict = VERDICTS[ESTIMATE if size else FLAGGED]
    return [c.figures for contrasts in questions for c in contrasts if c.figures[verdict]]


def claims(args: Namespace) -> dict[str, Grid]:
    """Groups and dates are dealt at random, so no label truly differs or changes."""
    rows, random = held_out(args.run), np.random.default_rng(0)
    grid = [["Checked", "Scores", "Files with a claim"]]
    for size, drift in [(0, 0), *((size, 0) for size in SIZES), (CHECKED, 1)]:
        found = []
        for _ in range(args.draws):
            file = rows.rows(random.choice(len(rows.keys), args.posts // 2))
            groups = random.choice(len(GROUPS), len(file.keys), p=GROUPS)
            days = random.integers(DAYS, size=len(groups))
            shift = drift * ((groups == 1) + days / DAYS)
            file.scores[:] = expit(logit(file.scores) + shift[:, None])
            found.append(
                bool(clear_contrasts(file, np.arange(len(groups)), groups, days, size, random))
            )
        scores = "too high in one group and in later posts" if drift else "as they are"
        grid.append([f"{size:,}", scores, f"{np.mean(found):.1%}"])
    return {
        f"False claims, over {len(rows.labels)} labels, {len(GROUPS)} groups and the trend": grid
    }


def power(args: Namespace) -> dict[str, Grid]:
    """The main label's rate doubles: from one half of the posts to the other, or over the dates."""
    rows, random = held_out(args.run), np.random.default_rng(0)
    grid = [["Rate", "Doubles", *(f"{size:,} checked" for size in SIZES[1:])]]
    for rate in 0.05, 0.1, 0.2:
        for kind, key in ("between two groups", "difference"), ("over time", "change"):
            found = np.zeros(len(SIZES[1:]))
            for _ in range(trials := args.draws // 5):
                groups, days = (random.integers(n, size=args.posts // 2) for n in (2, DAYS))
                rates = rate * (1 + (groups if key == "difference" else days / DAYS))
                file = file_at(rows.references[:, 0], rates, random)
                for place, size in enumerate(SIZES[1:]):
                    clear = clear_contrasts(rows, file, groups, days, size, random)
                    found[place] += any(c["label"] == rows.labels[0] and key in c for c in clear)
            grid.append(
                [f"{rate:.0%} to {2 * rate:.0%}", kind, *(f"{n / trials:.0%}" for n in found)]
            )
    return {f"How often the summary finds that {rows.labels[0]} has doubled": grid}


def made_up_scores(truth: np.ndarray, random: Random, bias: np.ndarray | float = 0) -> np.ndarray:
    """Those of a model with an AUC of about .9, which errs by `bias` on each post."""
    return expit(1.8 * (1.8 * truth + random.normal(size=len(truth)) + bias) - 2.4)


# Each post's true label and its score, and what else is known of it.
MadeUp = tuple[np.ndarray, np.ndarray, Traits]


def by_authors(
    authors: np.ndarray, rates: np.ndarray, random: Random, later: np.ndarray | float = 0
) -> MadeUp:
    """Authors differ around their `rates`, with a correlation of .2 among one's posts. The model
    errs in its own way on each. `later` is added to each post's chance.
    """
    truth = random.random(len(authors)) < random.beta(4 * rates, 4 * (1 - rates))[authors] + later
    scores = made_up_scores(truth, random, random.normal(0, 0.3, len(rates))[authors])
    return truth, scores, Traits(replace(Clusters.apart(len(authors)), authors=authors))


def parties(count: int, skew: float, gap: float, posts: int, random: Random) -> MadeUp:
    """Two parties of authors, whose numbers of posts fall with their rank to the power `skew`."""
    activity = np.arange(1, count + 1) ** -float(skew)
    authors, party = random.choice(count, posts, p=activity / activity.sum()), np.arange(count) % 2
    truth, scores, traits = by_authors(authors, 0.25 + gap * party, random)
    return truth, scores, replace(traits, groups={"party": party[authors]})


def copied_post(share: float, posts: int, random: Random) -> MadeUp:
    """A post with the label is this `share` of one party's posts. No author is known."""
    party = random.integers(2, size=posts)
    truth = random.random(posts) < 0.25
    truth[0], is_copy = True, (party == 1) & (random.random(posts) < share)
    copies = np.where(is_copy, 0, np.arange(posts))
    clusters = replace(Clusters.apart(posts), copies=copies)
    return truth[copies], made_up_scores(truth, random)[copies], Traits(clusters, {"party": party})


def changing_mix(count: int, rise: float, posts: int, random: Random) -> MadeUp:
    """The authors of the harsher party post more and more, and each author's rate may `rise`."""
    days = random.integers(DAYS, size=posts)
    party = random.random(posts) < 0.1 + 0.8 * days / DAYS
    authors = 2 * random.integers(count // 2, size=posts) + party
    rates = 0.1 + 0.4 * (np.arange(count) % 2)
    truth, scores, traits = by_authors(authors, rates, random, rise * days / DAYS)
    return truth, scores, replace(traits, days=START + days)


def is_clear(rates: LabelRates, traits: Traits) -> bool:
    """The report's verdict on the difference, or on the trend, adjusted if it can be."""
    figures = rate_figures({"label": rates}, traits)
    prefix, verdict = "flagged_" * (rates.basis == FLAGGED), VERDICTS[rates.basis]
    if traits.groups:
        return any(pair[verdict] for pair in figures["groups"]["party"][f"{prefix}differences"])
    return any((one["adjusted"] or one)[verdict] for one in figures["time"][f"{prefix}trends"])


def clusters(args: Namespace) -> dict[str, Grid]:
    """A report has one label and one question, so its whole chance of an error goes to that one."""
    cases = {
        "No difference, 20 authors": partial(parties, 20, 0, 0),
        "No difference, 6 authors": partial(parties, 6, 0, 0),
        "No difference, 200 authors with a few busy ones": partial(parties, 200, 1, 0),
        "No difference, one post copied to 30% of a party": partial(copied_post, 0.3),
        "No difference, one post copied to 5% of a party": partial(copied_post, 0.05),
        "25 points of difference, 200 authors": partial(parties, 200, 0, 0.25),
        "25 points of difference, 200 authors with a few busy ones": partial(parties, 200, 1, 0.25),
        "Only the mix of 40 authors changed": partial(changing_mix, 40, 0),
        "The mix changed, and each author rose by 25 points": partial(changing_mix, 40, 0.25),
    }
    grid = [["Files", f"{CHECKED} checked", "All checked", f"{CHECKED} checked, with no clusters"]]
    for name, make in cases.items():
        random, found = np.random.default_rng(0), []
        for _ in range(args.draws):
            truth, scores, traits = make(args.posts // 5, random)
            [sample] = samples(scores[:, None], CHECKED, 1, random)
            estimated = LabelRates(None, estimator(scores, truth, sample))
            counted = LabelRates(Count(truth, np.ones(len(truth), bool)), None)
            apart = replace(traits, clusters=Clusters.apart(len(truth)))
            trials = (estimated, traits), (counted, traits), (estimated, apart)
            found.append([is_clear(*trial) for trial in trials])
        grid.append([name, *(f"{share:.1%}" for share in np.mean(found, axis=0))])
    return {f"How many of {args.draws:,} files get a clear difference or trend": grid}


def weights(args: Namespace) -> dict[str, Grid]:
    """Posts with more views have the label more often, and the model is not told of that."""
    cases = {
        "Log-normal, σ = 2": lambda random: random.lognormal(5, 2, args.posts).round(),
        "Pareto, α = 0.8": lambda random: (10 * random.pareto(0.8, args.posts)).round(),
    }
    grid = [["Views", "Drawn with --weight", "Drawn without"]]
    for name, make in cases.items():
        random, found = np.random.default_rng(0), []
        for _ in range(args.draws):
            size = np.log1p(views := make(random))
            truth = random.random(args.posts) < expit(-2 + 0.5 * (size - size.mean()) / size.std())
            scores, rate = made_up_scores(truth, random), np.average(truth, weights=views)
            for guide in views, None:
                [sample] = samples(scores[:, None], CHECKED, 1, random, guide)
                rates = LabelRates(None, estimator(scores, truth, sample))
                figure = rates.figures(weights=views)[ESTIMATE]
                found.append(
                    (figure["low"] <= rate <= figure["high"], figure["high"] - figure["low"])
                )
        means = np.reshape(found, (-1, 2, 2)).mean(axis=0)
        grid.append([name, *(f"{held:.1%} ({100 * width:.0f} points)" for held, width in means)])
    return {f"How many of {args.draws:,} weighted intervals hold the truth (and their width)": grid}


def ppi(args: Namespace) -> dict[str, Grid]:
    """Beside `ppi-python` with power tuning, on the same simple random samples."""
    from ppi_py import ppi_mean_ci

    rows, random = held_out(args.run), np.random.default_rng(0)
    grid = [
        ["True rate", "Checked", "Ours holds", "PPI++ holds", "Our width ÷ its", "Mean gap ÷ width"]
    ]
    for rate, size in (0.01, 100), (0.05, 300), (0.2, 300), (0.5, 1000):
        found = []
        for number in range(args.draws // DRAWS_A_FILE):
            label = number % len(rows.labels)
            file = file_at(
                rows.references[:, label], np.arange(args.posts) < rate * args.posts, random
            )
            scores, truth = rows.scores[file, label].astype(float), rows.references[file, label]
            for sample in samples(np.ones((args.posts, 1)), size, DRAWS_A_FILE, random):
                value, low, high = interval(estimator(scores, truth, sample))
                drawn = sample[0]
                bounds = ppi_mean_ci(
                    truth[drawn] * 1.0, scores[drawn], np.delete(scores, drawn), 0.05
                )
                first, last = np.ravel(bounds)
                gap = abs(value - (first + last) / 2)
                found.append(
                    [low <= rate <= high, first <= rate <= last, high - low, last - first, gap]
                )
        ours, theirs, our_width, their_width, gap = np.mean(found, axis=0)
        ratios = f"{our_width / their_width:.2f}", f"{gap / our_width:.2f}"
        grid.append([f"{rate:.0%}", f"{size:,}", f"{ours:.1%}", f"{theirs:.1%}", *ratios])
    return {"Beside ppi-python": grid}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--run",
        type=Path,
        default=Path("runs/ready"),
        help="a model's folder, or its held-out file",
    )
    add("--foreign", nargs=2, default=["eng", "deu"], help="a model's language, and the posts'")
    add("--draws", type=int, default=1000, help="for each cell")
    add("--posts", type=int, default=10_000, help="in a file")
    parts = coverage, width, claims, power, clusters, weights, ppi
    sys.exit(main(parser, "polar", {part.__name__: part for part in parts}))
