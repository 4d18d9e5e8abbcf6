"""The learner, on vectors that are made up so that the right answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from polar_trainer.data.checked_file import Label
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.in_memory import memory_tables
from polar_trainer.labelling.checked_rows import CheckedRows, Pick
from polar_trainer.labelling.draw import draw_more
from polar_trainer.labelling.learner import Candidates, Learner, sketches
from polar_trainer.labelling.posts import Posts
from polar_trainer.labelling.quality import quality
from polar_trainer.metrics.intervals import f1_interval
from polar_trainer.runtime.files import cache_root
from polar_trainer.training.members import label_prior, post_vectors
from polar_trainer.training.members.post_vectors import PostVectors

POSTS, WIDTH = 2000, 40
VALUES = np.random.default_rng(0).standard_normal((POSTS, WIDTH))
# The description says half of what the label is.
MEANING, DESCRIBED = np.eye(WIDTH)[[-1, -2]].sum(axis=0), np.eye(WIDTH)[-1]
TRUTH = (VALUES @ MEANING > 2.2).astype(int)
TEXTS = [f"post {number}" for number in range(POSTS)]
LABEL = Label("rare", "description")


class MadeUp:
    def __init__(self, fails_after=None):
        self.folder, self.encoded, self.fails_after = cache_root() / "made-up", [], fails_after

    def __call__(self, texts):
        if self.fails_after is not None and len(self.encoded) >= self.fails_after:
            raise OSError("The disk is full.")
        self.encoded += texts
        known = dict(zip(TEXTS, VALUES, strict=True)) | {"description": DESCRIBED}
        return np.array([known.get(text, np.zeros(WIDTH)) for text in texts])


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POLAR_CACHE", str(tmp_path))
    monkeypatch.setattr(post_vectors, "detect_language", lambda *_: "eng")


def encoded(texts=TEXTS, encoder=None):
    vectors = PostVectors(texts, ["eng"] * len(texts), encoder or MadeUp())
    vectors.encode()
    return vectors


def answered(posts, truth=TRUTH):
    return {int(post): {"rare": int(truth[post])} for post in posts}


def taught(learner, size):
    answers = {}
    while len(answers) < size:
        answers |= answered(learner.fit(answers).queue(10))
    return answers


def drawn(learner, fit, size, seed=0):
    posts = Posts(memory_tables(pd.DataFrame({"text": TEXTS}), ["train"])[0], ReadOptions())
    picks = []
    while len(picks) < size:
        picks += draw_more(posts, fit.scores.T, picks, seed)
    return picks


def test_chosen_rows_beat_five_times_as_many_random_ones():
    learner = Learner(encoded(), [LABEL])
    chosen = taught(learner, 100)
    others = np.setdiff1d(np.arange(500, POSTS), [*chosen])
    fits = [learner.fit(answers) for answers in ({}, answered(range(500)), chosen)]
    found = [average_precision_score(TRUTH[others], fit.scores[others, 0]) for fit in fits]
    assert 3 * TRUTH[others].mean() < found[0] < found[1] < found[2]


def test_the_threshold_suits_the_file_and_not_the_chosen_rows():
    learner = Learner(encoded(), [LABEL])
    fit = learner.fit(chosen := taught(learner, 200))
    flags = fit.scores[:, 0] >= fit.thresholds[0]
    assert TRUTH[[*chosen]].mean() > 5 * TRUTH.mean()
    assert flags.mean() == pytest.approx(TRUTH.mean(), rel=0.25)
    assert f1_score(TRUTH, flags) > 0.85


def test_example_texts_start_a_label_without_a_description():
    examples = tuple(TEXTS[post] for post in np.flatnonzero(TRUTH)[:5])
    first = Learner(encoded(), [Label("rare", "", examples)]).fit({}).queue(20)
    assert TRUTH[first].mean() > 3 * TRUTH.mean()


def test_the_regression_and_its_left_out_logits_agree_with_refitting():
    for rows in 30, 80:
        inputs, truth = VALUES[:rows] / 4, (VALUES[:rows, 0] > 0).astype(int)

        def plain(kept, inputs=inputs, truth=truth):
            return LogisticRegression(fit_intercept=False, tol=1e-8).fit(inputs[kept], truth[kept])

        found = label_prior.logistic_regression(inputs, truth, np.zeros(rows))
        assert found == pytest.approx(plain(slice(None)).coef_[0], abs=2e-3)
        refitted = [plain(np.arange(rows) != n).decision_function(inputs[[n]]) for n in range(rows)]
        left_out = label_prior._left_out_logits(inputs, truth, inputs @ found)
        assert left_out == pytest.approx(np.ravel(refitted), abs=0.02)


def test_the_queue_has_no_answered_or_excluded_text_and_ends():
    fit = Learner(encoded(TEXTS[:20] * 2), [LABEL]).fit(answered([0, 21]))
    assert sorted(fit.queue(100, exclude=[2, 23])) == [*range(4, 20)]
    assert fit.queue(5, exclude=range(40)) == []
    assert (fit.scores[:20] == fit.scores[20:]).all()


def test_near_duplicates_come_last():
    features = VALUES[:100].astype("float32")
    features[:50] = features[0] + features[:50] / 10
    logits = np.r_[np.zeros(50), np.full(50, -5)][:, None]
    candidates = Candidates(logits, sketches(features), np.zeros(100, int))
    assert sum(post < 50 for post in candidates.choose(51, np.zeros(0, int))) == 1
    assert min(candidates.choose(50, np.array([7]))) == 50
    assert len({*candidates.choose(100, np.array([7]))}) == 99


def test_every_language_and_every_label_gets_its_turn():
    languages = np.repeat([0, 1], [160, 40])
    logits = np.full((200, 2), -9.0)
    logits[:80, 0] = logits[80:160, 1] = 0
    chosen = Candidates(logits, sketches(VALUES[:200]), languages).choose(40, np.zeros(0, int))
    first, second, other_language = np.bincount(np.array(chosen) // 80)
    assert other_language == 4 and min(first, second) >= 16


def test_a_stopped_encoding_keeps_its_work_and_can_be_learned_from():
    vectors = PostVectors(TEXTS, ["eng"] * POSTS, encoder := MadeUp(fails_after=300))
    vectors.start()
    vectors.wait_for_first()
    vectors._thread.join()
    assert 300 <= vectors.done < POSTS and "full" in str(vectors.error)
    encoder.fails_after = None
    learner = Learner(vectors, [LABEL])
    known = np.flatnonzero(~np.isnan(learner.fit({}).scores[:, 0]))
    assert len(known) == vectors.done and known.mean() == pytest.approx(POSTS / 2, rel=0.15)

    assert len(encoded(TEXTS[::-1], again := MadeUp()).encoder.encoded) == POSTS - len(known)
    assert not {*again.encoded} & {*encoder.encoded}
    vectors.encode()
    assert not np.isnan(learner.fit({}).scores).any()


def test_a_failure_before_the_first_posts_is_raised():
    vectors = PostVectors(TEXTS, ["eng"] * POSTS, MadeUp(fails_after=0))
    vectors.start()
    with pytest.raises(OSError, match="full"):
        vectors.wait_for_first()


def test_a_later_round_encodes_nothing_but_a_damaged_shard():
    label = LABEL._replace(examples=("an example",))
    first = Learner(encoded(), [label]).fit({}).scores
    assert (Learner(encoded(encoder=MadeUp(fails_after=0)), [label]).fit({}).scores == first).all()
    shard = max(cache_root().glob("*/*.states"), key=lambda file: file.stat().st_size)
    shard.write_bytes(shard.read_bytes()[:-100])
    assert len(encoded().encoder.encoded) == post_vectors.CHUNK


def test_a_large_file_is_taught_from_a_part_and_any_post_may_be_answered(monkeypatch):
    monkeypatch.setattr(post_vectors, "MOST_POSTS", 300)
    fit = Learner(vectors := encoded(), [LABEL]).fit(answered(range(50)))
    assert vectors.total == np.isfinite(fit.scores).sum() == 300
    assert {*fit.queue(1000)} == {*vectors.order} - {*range(50)}


def test_random_rows_give_the_true_rate_though_the_positives_were_chosen_first():
    learner = Learner(encoded(), [LABEL])
    fit, rates = learner.fit(taught(learner, 150)), []
    for seed in range(25):
        posts, chances = map(list, zip(*drawn(learner, fit, 100, seed), strict=True))
        assert len({*posts}) == len(posts)
        sample = CheckedRows(posts, chances, {"rare": TRUTH[posts]}).answers("rare")
        rates.append(sample.weights @ sample.values / POSTS)
    assert np.mean(rates) == pytest.approx(TRUTH.mean(), rel=0.12)


def test_quality_waits_for_positives_in_random_rows_and_then_holds_the_true_f1():
    learner = Learner(encoded(), [LABEL])
    answers = taught(learner, 100)
    early = quality(learner, answers, [*map(Pick, answers)])["rare"]
    assert early[:4] == (0, 0, None, None) and "too early" in early.sentences[0]

    picks = drawn(learner, learner.fit(answers), 200)
    answers |= answered(post for post, _ in picks)
    found = quality(learner, answers, picks)["rare"]
    assert found.checked == len(picks) and found.f1.high - found.f1.low < 0.4
    new = np.random.default_rng(1).standard_normal((20_000, WIDTH))
    features, truth = learner.rows(answers)
    classifier = learner.priors[0].fit(features, truth[:, 0])
    flags = expit(classifier.logits(learner.priors[0].space.features(new))) >= classifier.threshold
    assert found.f1.low < f1_score(new @ MEANING > 2.2, flags) < found.f1.high


def test_quality_scores_no_row_by_a_fit_that_saw_it(monkeypatch):
    """With so weak a prior, a fit learns noise by heart."""
    monkeypatch.setattr(label_prior, "WEIGHT_SPREAD", 100)
    learner = Learner(encoded(), [LABEL])
    picks = drawn(learner, learner.fit({}), 40)
    noise = np.arange(POSTS) % 2
    answers = answered((post for post, _ in picks), noise)
    seen = learner.fit(answers).scores[[*answers], 0] > 0.5
    assert f1_score(noise[[*answers]], seen) > 0.95
    assert quality(learner, answers, picks)["rare"].f1.value < 0.75


def test_more_labelling_helps_when_the_later_answers_taught_the_label():
    learner = Learner(encoded(), [Label("rare", "", (TEXTS[np.argmin(VALUES @ MEANING)],))])
    easy = answered(np.argsort(abs(VALUES @ MEANING))[:600])
    picks = drawn(learner, learner.fit(answered(range(500))), 200)
    answers = easy | answered(post for post, _ in picks) | answered(np.flatnonzero(TRUTH))
    assert quality(learner, answers, picks)["rare"].helps is True


@pytest.mark.parametrize("positives", [7, 50])
def test_the_interval_of_f1_holds(positives):
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        truth = random.random(10 * positives) < 0.1
        flags = random.random(len(truth)) < np.where(truth, 0.6, expit(-3))
        found = f1_interval(truth, flags, np.ones(len(truth)))
        held += found.low <= 0.12 / (0.1 + 0.06 + 0.9 * expit(-3)) <= found.high
    assert found.value == pytest.approx(f1_score(truth, flags))
    assert 0.93 <= held / 400 < 0.995
