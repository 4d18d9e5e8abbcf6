"""What the labelling page shows beside the post: each label's rate, or how well it is learned."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modeling_polar.conventions import UNKNOWN

from ..labelling.checked_rows import CheckedRows
from ..labelling.label_rates import interval_figures
from ..metrics.intervals import Interval
from ..reports.percentages import bounds, percent
from .answer_sheet import Entry
from .labelling import Labelling, Purpose
from .settling import Settling
from .tasks import page_message

Figures = dict[str, Any]

MOST_NOTES = 4


def live_figures(labelling: Labelling, purpose: Purpose) -> Figures:
    entries, learning = labelling.entries(), labelling.learning
    if isinstance(labelling, Settling):
        counts = _settled_counts(labelling, entries)
        labels = [_agreement(labelling, n) for n in range(len(labelling.labels))]
    else:
        of_label = _quality if purpose == "training" else _rate
        counts = _counts(entries, labelling.sheet.labels)
        labels = [of_label(labelling, entries, n) for n in range(len(labelling.labels))]
    if labelling.sheet.is_part:
        counts += f" {sum(entry.answer.is_open for entry in entries):,} to go."
    done, total = learning.vectors.done, learning.vectors.total
    errors = [learning.error, page_message(learning.vectors.error)]
    latest = labelling.file.table.notes[::-1][:MOST_NOTES]
    return {
        "counts": counts,
        "labels": labels,
        "encoded": [done, total] if learning.has_started and done < total else None,
        "notes": [*dict.fromkeys(filter(None, errors)), *latest],
    }


def _counts(entries: Sequence[Entry], labels: Sequence[str]) -> str:
    """A post that was answered before a label was added is still an answered post."""

    def posts(has: Callable[[Entry], object]) -> set[int]:
        return {entry.pick.post for entry in entries if has(entry)}

    skipped, disputed = posts(lambda e: e.answer.skipped), posts(lambda e: e.disputed)
    given = [
        {entry.pick.post for entry in entries if entry.answer.values[n] is not None}
        for n in range(len(labels))
    ]
    answered = set().union(*given) - disputed
    drawn = answered & posts(lambda e: e.pick.chance and {*e.answer.values} != {None})
    sentences = [f"{len(answered):,} answered, {len(drawn):,} of them drawn at random."]
    for label, has_it in zip(labels, given, strict=True):
        if lacking := answered - has_it - skipped:
            sentences.append(f"{len(lacking):,} of them will be asked again, for {label}.")
    sentences += [f"{len(skipped):,} skipped."] * bool(skipped)
    return " ".join(sentences + [f"{len(disputed):,} with two answers to settle."] * bool(disputed))


def _settled_counts(settling: Settling, entries: Sequence[Entry]) -> str:
    settled = settling.disputes & {e.pick.post for e in entries if None not in e.answer.values}
    return f"{len(settled):,} of {len(settling.disputes):,} settled."


def _agreement(settling: Settling, column: int) -> Figures:
    if not (found := settling.agreement(column)):
        return {"headline": "no post has two answers", "interval": None, "sentences": []}
    said = [f"From {found['posts']:,} shared posts, with {found['unsettled']:,} left to settle."]
    if found["alpha"] is None:
        return {"headline": "every answer is the same", "interval": None, "sentences": said}
    interval = np.array([found["alpha"], found["low"], found["high"]], float)
    headline = "alpha {:.2f} (95% interval {:.2f} to {:.2f})".format(*interval)
    return {"headline": headline, "interval": interval.clip(0).tolist(), "sentences": said}


def _quality(labelling: Labelling, entries: Sequence[Entry], column: int) -> Figures:
    found = labelling.learning.quality.get(labelling.labels[column].name)
    positives = len({entry.pick.post for entry in entries if entry.answer.values[column] == 1})
    return {
        "headline": f"{positives:,} found so far",
        "interval": found and found.f1,
        "sentences": found.sentences if found else [],
    }


def _rate(labelling: Labelling, entries: Sequence[Entry], column: int) -> Figures:
    label = labelling.labels[column].name
    drawn = [entry for entry in entries if entry.pick.chance]
    rows = CheckedRows.of(entry.pick for entry in drawn)
    given = (entry.answer.values[column] for entry in drawn)
    values = np.array([UNKNOWN if value is None else value for value in given], int)
    is_skipped = np.array([entry.answer.skipped for entry in drawn], bool) & (values == UNKNOWN)
    if (values == UNKNOWN).all():
        return {"headline": "no random post yet", "interval": None, "sentences": []}

    def interval(for_skipped: int) -> Interval:
        rows.values[label] = np.where(is_skipped, for_skipped, values)
        estimator = rows.estimator(label, labelling.scores, len(labelling.posts))
        rate = estimator and estimator.rate(np.flatnonzero(labelling.reach[0]))
        assert rate
        return rate.interval()

    found, sentences = interval(UNKNOWN), []
    if skips := int(is_skipped.sum()):
        low, high = min(interval(0).low, found.low), max(interval(1).high, found.high)
        sentences.append(
            f"That takes the {skips:,} skipped to be like the rest. If they are not, it may be "
            f"anywhere in {bounds({'low': low, 'high': high})}%."
        )
    figure = interval_figures(found)
    headline = f"{percent(figure)} (95% interval {bounds(figure)}%)"
    return {"headline": headline, "interval": found, "sentences": sentences}
