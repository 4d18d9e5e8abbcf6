"""How well the model's flags and scores agree with the answers that people gave."""

import logging
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import precision_recall_curve

from modeling_polar.conventions import UNKNOWN, PolarError

from ..data.checked_file import CHANCE, corpus_chances, label_weights
from ..data.columns import column_named
from ..data.licences import benchmarks_among
from ..data.tables.table import cell_text
from ..labelling.checked_rows import CheckedRows
from ..labelling.label_rates import Answers, Figures, interval_figures
from ..labelling.post_scores import PostScores
from ..labelling.posts import Posts
from ..metrics.calibration_error import BINS, calibration_error
from ..metrics.intervals import weighted_share
from ..metrics.trained_rows import training_record
from ..scoring.loader import LazyModel

logger = logging.getLogger(__name__)

CURVE_POINTS = 100


def known_answers(posts: Posts, scored: PostScores, checked: CheckedRows) -> dict[str, Answers]:
    """Each label's checked rows, or else its answers in the posts' file, if they have scores."""
    own, found = _own_answers(posts, [*scored.scores]), {}
    for label, scores in scored.scores.items():
        answers = checked.whole_answers(label) if label in checked.values else own.get(label)
        if answers and (usable := ~np.isnan(scores[answers.rows]) & (answers.weights > 0)).any():
            found[label] = Answers(*(array[usable] for array in answers))
    return found


def _own_answers(posts: Posts, labels: Sequence[str]) -> dict[str, Answers]:
    """Nobody asked for them, so unreadable ones stop no report."""
    try:
        own, weights = posts.own_labels(labels), None
        if column_named(posts.table, CHANCE) is not None:
            weights = label_weights(
                corpus_chances([posts.table], posts.read_options), own != UNKNOWN
            )
    except PolarError as error:
        cause = str(error).partition("\n")[0]
        logger.warning(f"The flags are not compared with the file's own columns. {cause}")
        return {}
    found = {}
    for column, label in enumerate(labels):
        rows = np.flatnonzero(own[:, column] != UNKNOWN)
        counts = np.ones(len(rows)) if weights is None else weights[rows, column]
        found[label] = Answers(rows, own[rows, column], counts)
    return found


def accuracy(answers: Answers | None, scored: PostScores, label: str) -> Figures | None:
    """Weighted by the rows' chances. None unless some answer is 1, and some other is 0."""
    if answers is None or len(np.unique(answers.values)) < 2:
        return None
    rows, truth, weights = answers.rows, answers.values == 1, answers.weights
    flags, scores = scored.flags[label][rows], scored.scores[label][rows]
    precision = weighted_share(truth[flags], weights[flags])
    recall = weighted_share(flags[truth], weights[truth])
    # By margin, so that the model's own decisions are a point on the curve.
    precisions, recalls, _ = precision_recall_curve(
        truth, scored.margins[label][rows], sample_weight=weights
    )
    points = np.unique(np.linspace(0, len(recalls) - 2, CURVE_POINTS).astype(int))
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return {
        "rows": len(rows),
        "positives": int(truth.sum()),
        "precision": precision and interval_figures(precision.interval()),
        "recall": recall and interval_figures(recall.interval()),
        "f1": float(2 * weights @ (truth & flags) / (weights @ truth + weights @ flags)),
        "calibration_error": calibration_error(scores, truth, weights),
        "curve": {"recall": recalls[points].tolist(), "precision": precisions[points].tolist()},
        "bins": [
            {
                "score": float(np.average(scores[in_bin], weights=weights[in_bin])),
                "rate": float(np.average(truth[in_bin], weights=weights[in_bin])),
                "rows": int(in_bin.sum()),
            }
            for in_bin in (bins == number for number in np.unique(bins))
        ],
    }


def may_be_trained_on(posts: Posts, model: LazyModel, has_answers: bool) -> list[str]:
    """A note, if the model has no record of its training texts, and these may be among them."""
    record = training_record(model.source)
    if not has_answers or (record is not None and record.text_keys is not None):
        return []
    if model.packaged:
        column = column_named(posts.table, "id")
        ids = [] if column is None else [cell_text(cells[column]) for _, cells in posts.rows()]
        if not {*benchmarks_among(ids, model.config.labels)} & {*model.config.trained_on}:
            return []
    return [
        "The model has no record of the texts that it was trained on. If answered posts are among "
        "them, its accuracy here is too high, and the intervals of estimates are too narrow."
    ]
