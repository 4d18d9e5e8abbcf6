"""Every rate of a file: over all posts, by group, by period, and before and after an event."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from modeling_polar.conventions import PolarError

from .clusters import Clusters
from .contrasts import Contrast, Traits, changes, differences, judge
from .label_rates import ESTIMATE, FLAGGED, LEAST_CHECKED, LEAST_POSTS, Figures, LabelRates
from .periods import dated_rows, periods
from .posts import Posts, group_rows

# The largest groups are always shown, and further ones unless they are small.
ALWAYS_SHOWN, MOST_SHOWN = 8, 24

Answered = tuple[Figures | None, list[Contrast]]


@dataclass(frozen=True)
class Question:
    """The flags of `polar report` that have these names."""

    by: Sequence[str] = ()
    where: Sequence[str] = ()
    weight: str | None = None
    event: str | date | None = None
    date_column: str | None = None
    date_format: str | None = None


def read_traits(posts: Posts, asked: Question, groups: Mapping[str, np.ndarray]) -> Traits:
    days = posts.days(asked.date_column, asked.date_format)
    event = None if asked.event is None else _event(str(asked.event), days, posts.table.name)
    weights = posts.weights(asked.weight) if asked.weight else None
    return Traits(Clusters.of(posts), groups, days, weights, event)


def rate_figures(
    labels: Mapping[str, LabelRates],
    traits: Traits,
    broken_down: Mapping[str, LabelRates] | None = None,
) -> Figures:
    """The figures that `docs/commands.md` lists.

    Only the labels that are `broken_down`, by default all, get rates by group and by period.
    Flags are not compared across languages, each of which has its own thresholds.
    """
    shown, weights = labels if broken_down is None else broken_down, traits.weights
    for label, rates in labels.items() if weights is not None else ():
        if rates.estimate and not rates.estimate.rate(emphasis=weights):
            raise PolarError(
                f"Every post that was checked for {label} has the weight 0.\n"
                "Draw a further sample with the same --weight."
            )
    groups = {column: _by_group(shown, column, traits) for column in traits.groups}
    time, event = _over_time(shown, traits), _around_event(shown, traits)
    judge([contrasts for _, contrasts in [*groups.values(), time, event]], shown)
    return {
        "labels": {
            label: rates.figures(weights=weights)
            | {"unweighted": None if weights is None else rates.figures()}
            for label, rates in labels.items()
        },
        "groups": {column: figures for column, (figures, _) in groups.items()},
        "time": time[0],
        "event": event[0],
        "clusters": traits.clusters.figures(),
    }


def _event(typed: str, days: np.ndarray | None, name: str) -> np.datetime64:
    try:
        event = np.datetime64(date.fromisoformat(typed.strip()[:10]))
    except ValueError:
        raise PolarError(
            f"The event's date {typed} is not a year, a month and a day.\n"
            "For example: --event 2026-03-01"
        ) from None
    if days is None:
        raise PolarError(
            f"{name} has no dates to compare with the event's.\n"
            "Name their column with --date-column, or their form with --date-format."
        )
    first, last = (end(days[dated_rows(days)]) for end in (np.min, np.max))
    if not first < event <= last:
        raise PolarError(
            f"There are no posts {'before' if event <= first else 'on or after'} {event}.\n"
            f"Give a date after {first}, and no later than {last}."
        )
    return event


def _by_group(labels: Mapping[str, LabelRates], column: str, traits: Traits) -> Answered:
    values, is_language = traits.groups[column], column in traits.languages
    every = list(group_rows(values).items())
    large = sum(len(rows) >= LEAST_POSTS for _, rows in every)
    count = min(max(large, ALWAYS_SHOWN), MOST_SHOWN)
    kept, folded = (every[:count], every[count:]) if len(every) > count + 1 else (every, [])
    parts = [_part(name, rows, labels, traits) for name, rows in kept]
    if folded:
        rest = np.concatenate([rows for _, rows in folded])
        others = _part(f"({len(folded):,} others)", rest, labels, traits)
        parts.append(others | {"folded": len(folded)})
    compared = {name: rates for name, rates in labels.items() if rates.estimate or not is_language}
    contrasts = differences(compared, dict(kept), traits)
    figures = {"values": parts, "is_language": is_language}
    return figures | _by_basis("differences", contrasts), contrasts


def _over_time(labels: Mapping[str, LabelRates], traits: Traits) -> Answered:
    if (days := traits.days) is None:
        return None, []
    rows = dated_rows(days)
    first, last = days[rows].min(), days[rows].max()
    if first == last:
        return None, []
    estimates = [rates.estimate for rates in labels.values() if rates.estimate]
    checked = max((e.places >= 0 for e in estimates), key=np.sum, default=np.zeros(len(days), bool))
    unit, cut = periods(days, rows, checked)
    parts = [_part(p.name, p.rows, labels, traits) | {"start": str(p.start)} for p in cut]
    times = (days[rows] - first) / (last - first)
    contrasts = changes(labels, rows, times, traits, "change", parts)
    return {
        "first": str(first),
        "last": str(last),
        "undated": int(np.isnat(days).sum()),
        "stray": int((~np.isnat(days)).sum()) - len(rows),
        "unit": unit,
        "periods": parts,
        **_by_basis("trends", contrasts),
    }, contrasts


def _around_event(labels: Mapping[str, LabelRates], traits: Traits) -> Answered:
    """The event's own day counts as after it."""
    if traits.event is None or traits.days is None:
        return None, []
    rows = dated_rows(traits.days)
    is_after = traits.days[rows] >= traits.event
    sides = {"before": rows[~is_after], "after": rows[is_after]}
    contrasts = changes(labels, rows, 1.0 * is_after, traits, "difference")
    return {
        "date": str(traits.event),
        "values": [_part(name, rows, labels, traits) for name, rows in sides.items()],
        **_by_basis("differences", contrasts),
    }, contrasts


def _by_basis(key: str, contrasts: list[Contrast]) -> Figures:
    """Those of flags have a key of their own, so that no program takes them for findings."""
    return {
        name: [contrast.figures for contrast in contrasts if contrast.figures.get("of") == basis]
        for name, basis in [(key, ESTIMATE), (f"flagged_{key}", FLAGGED)]
    }


def _part(name: str, rows: np.ndarray, labels: Mapping[str, LabelRates], traits: Traits) -> Figures:
    found = {label: rates.figures(rows, traits.weights) for label, rates in labels.items()}
    for label, figures in found.items():
        checked = (figures[ESTIMATE] or {"checked": 0})["checked"]
        has_few = labels[label].basis == ESTIMATE and checked < LEAST_CHECKED
        figures["small"] = len(rows) < LEAST_POSTS or has_few
    return {"name": name, "posts": len(rows), "labels": found}
