"""Finding the rows of checked files among the posts, and gathering those drawn at random."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from modeling_polar.conventions import UNKNOWN, PolarError, name_key

from ..data.agreed_answers import AgreedAnswers, check_coders_given
from ..data.checked_file import (
    CHANCE,
    DEFINITION,
    KEY,
    MOST_CHANGED,
    POSTS,
    SETTLED,
    WHERE,
    Chance,
    CheckedFile,
    Draw,
    design_weights,
    text_key,
)
from ..data.columns import column_named
from .agreement import Agreement, agreement
from .label_rates import Answers, RateEstimator
from .posts import Posts
from .released_rows import released_numbers

logger = logging.getLogger(__name__)

# The draw of the rows that a user drew and labelled in the file of posts itself.
OWN_DRAW = "own"


class Pick(NamedTuple):
    """A row of a checked file. A chosen post has no `chance`."""

    post: int
    chance: Chance | None = None


@dataclass
class CheckedRows:
    """The rows drawn at random, answered or not. A post has an entry for each of its draws.

    `values` has each label's answers, by entry. Where coders disagree and nobody has settled it,
    the value is the share of them who said 1, such as 0.5. `by_coder` has what they first said.
    """

    posts: list[int] = field(default_factory=list)
    chances: list[Chance] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    # What a reader should know about them.
    notes: list[str] = field(default_factory=list)
    by_coder: dict[str, dict[int, dict[str, int]]] = field(default_factory=dict)
    # The cells of `sample_where`, for the samples that were drawn from a part of the posts.
    conditions: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, picks: Iterable[Pick]) -> Self:
        """Those of the `picks` that were drawn at random, with no answers yet."""
        drawn = [(post, chance) for post, chance in picks if chance]
        return cls([post for post, _ in drawn], [chance for _, chance in drawn])

    @property
    def draws(self) -> list[Draw]:
        return sorted({chance.draw for chance in self.chances})

    def answers(self, label: str) -> Answers:
        """By post, so that their order in the files changes nothing."""
        entries = np.flatnonzero(self.values[label] != UNKNOWN)
        weights = design_weights([self.chances[entry] for entry in entries])
        posts = np.array(self.posts)[entries]
        rows, first, ids = np.unique(posts, return_index=True, return_inverse=True)
        values = self.values[label][entries[first]].astype(float)
        return Answers(rows, values, np.bincount(ids, weights))

    def whole_answers(self, label: str) -> Answers:
        """Each is 1 or 0, as a precision needs. An unsettled post has both, in parts."""
        rows, values, weights = self.answers(label)
        shares = np.column_stack([1 - values, values])
        posts, truth = np.nonzero(shares)
        return Answers(rows[posts], truth.astype(float), weights[posts] * shares[posts, truth])

    def estimator(
        self, label: str, scores: Mapping[str, np.ndarray], count: int
    ) -> RateEstimator | None:
        """Among `count` posts, with the label's `scores` if it has any. None if it is unchecked."""
        if label not in self.values:
            return None
        return RateEstimator(scores.get(label, np.full(count, np.nan)), self.answers(label))

    def agreement(self, label: str) -> Agreement | None:
        """None unless two coders have answered one post for this label."""
        if not (by_post := self.by_coder.get(label)):
            return None
        return agreement(by_post.values(), int(np.sum(self.answers(label).values % 1 > 0)))


def open_checked(path: Path, posts: Posts) -> CheckedFile:
    return CheckedFile.open(path, replace(posts.read_options, text_column=posts.text_name or None))


def read_checked(
    files: Sequence[CheckedFile], posts: Posts, labels: Sequence[str], random_sample: bool
) -> CheckedRows:
    """The answers for `labels`, and for any other label that a file has a column for.

    With `random_sample`, the labelled rows of the posts' own file are one more sample.
    """
    check_coders_given(files)
    found, spellings = CheckedRows(), {name_key(label): label for label in labels}
    entries: dict[tuple[int, Draw], Chance] = {}
    parts = [_own_sample(posts, labels)] if random_sample else []
    parts += [_file_sample(file.latest(), posts, labels, found) for file in files]
    agreed = AgreedAnswers(posts.place, {n for f in files for n in f.split_posts})
    for source, numbers, chances, coders, named in parts:
        for coder in dict.fromkeys(coders):
            rows = [row for row, name in enumerate(coders) if name == coder]
            own = {spellings.setdefault(name_key(k), k): v[rows] for k, v in named.items()}
            if coder != SETTLED:
                entries |= {(numbers[row], chances[row].draw): chances[row] for row in rows}
                whose = f", as {coder} filled it in," * bool(coder)
                own = _without_ticks(source + whose, own, found.notes)
            agreed.add(source, [numbers[row] for row in rows], [coder] * len(rows), own)
    found.posts, found.chances = [number for number, _ in entries], [*entries.values()]
    for label in spellings.values():
        if given := agreed.values(label):
            found.values[label] = np.array([given.get(n, UNKNOWN) for n in found.posts])
            found.by_coder[label] = agreed.of_coders(label)
    found.notes += agreed.notes()
    _check_draws(found)
    for note in found.notes:
        logger.warning(note)
    return found


# Its name, its posts' numbers, their chances, their coders, and each label's answers.
Sample = tuple[str, list[int], list[Chance], list[str], dict[str, np.ndarray]]


def _own_sample(posts: Posts, labels: Sequence[str]) -> Sample:
    values = posts.own_labels(labels)
    if not len(rows := np.flatnonzero((values != UNKNOWN).any(axis=1))):
        raise PolarError(
            f"{posts.table.name} has no labelled rows to be the random sample.\n"
            f"Give it a column of 1 and 0 for any of these labels: {', '.join(labels)}"
        )
    if column_named(posts.table, CHANCE) is not None:
        raise PolarError(
            f"{posts.table.name} is from polar sample, so its rows had unequal chances.\n"
            f"Give the file that it was drawn from, and add: --checked {posts.table.name}",
            option="checked",
        )
    chances = [Chance(Draw(OWN_DRAW, len(rows)), len(rows) / len(posts))] * len(rows)
    named = dict(zip(labels, values[rows].T, strict=True))
    return posts.table.name, rows.tolist(), chances, [""] * len(rows), named


def _file_sample(
    file: CheckedFile, posts: Posts, labels: Sequence[str], found: CheckedRows
) -> Sample:
    if column_named(table := file.table, CHANCE) is None:
        raise PolarError(
            f"{table.name} has no column {CHANCE}, so it is not known how its rows were chosen.\n"
            "Give a file from polar sample. If you drew rows at random yourself, label them in the "
            "file of posts, and add --random-sample.",
            option="random_sample",
        )
    if chosen := file.chances.count(None):
        found.notes.append(
            f"{chosen} rows of {table.name} were not drawn at random, and enter no rate."
        )
    rows = list(enumerate(zip(post_numbers(file, posts, found.notes), file.chances, strict=True)))
    kept = {row: (post, chance) for row, (post, chance) in rows if post is not None and chance}
    found.conditions.update(filter(None, file.cells(WHERE)))
    for key in map(name_key, table.columns):
        if (name := key.removeprefix(DEFINITION)) != key:
            found.definitions[name] = file.label(name).description
    answers = file.answers(labels, posts.table, posts.read_options)
    named = {name: values[[*kept]] for name, values in answers.items()}
    if not chosen and all((values == UNKNOWN).all() for values in named.values()):
        found.notes.append(f"{table.name} has no answers yet. Write 1 or 0 under each label.")
    numbers, chances = [n for n, _ in kept.values()], [c for _, c in kept.values()]
    return table.name, numbers, chances, [file.coders[row] for row in kept], named


def post_numbers(
    file: CheckedFile, posts: Posts, notes: list[str] | None = None
) -> list[int | None]:
    """Each row's post, by its key, so that either file may have been sorted."""
    name = file.table.name
    advice = "Give the file that it was drawn from. For rates in a part of that file, use --where."
    if not file.is_one(file.table):
        raise PolarError(
            f"{name} has no column {KEY}, so its rows cannot be found among the posts.\n"
            "Give a file from polar sample or polar label. For texts of your own that have a "
            'label, use --example "NAME=TEXT".',
            option="example",
        )
    other_posts = f"{name} was drawn from other posts than those of {posts.table.name}"
    # A row that a person added has neither a key nor a chance.
    ours = [
        row for (key, row), chance in zip(file.by_key(), file.chances, strict=True) if key or chance
    ]
    numbers = by_key = [posts.with_key(key) for key in file.keys]
    lost = numbers.count(None) - (len(numbers) - len(ours))
    counts, told = {file.number(row, POSTS) for row in ours} - {len(posts)}, list[str]()
    for count in counts or [len(posts)] * bool(lost):
        found = released_numbers(file, posts, by_key, count, told)
        if found is None and counts:
            raise PolarError(
                f"{other_posts}: from {count:,.0f}, not {len(posts):,}.\n{advice}", "by"
            )
        regained = sum(by_key[row] is None for row in found or ())
        if found and (counts or regained):
            numbers, lost = [found.get(row, n) for row, n in enumerate(numbers)], lost - regained
    if lost > MOST_CHANGED * len(numbers):
        raise PolarError(
            f"{other_posts}, which lacks {lost} of its {len(numbers)} texts.\n{advice}", "by"
        )
    if left_out := numbers.count(None) - (len(numbers) - len(ours)):
        told.append(f"{left_out} rows of {name} are not among the posts, and are left out.")
    if notes is not None:
        notes += told

    shown = map(text_key, file.cells(posts.text_name))
    moved = sum(
        number is not None and key != posts.keys[number] and len(posts.copies(key)) > 0
        for number, key in zip(by_key, shown, strict=True)
    )
    if moved > 1:
        raise PolarError(
            f"In {moved} rows of {name}, the text is not the one that {KEY} names. Some columns "
            "were sorted without the others.\nUndo that, and sort whole rows."
        )
    return numbers


def _without_ticks(
    source: str, named: dict[str, np.ndarray], notes: list[str]
) -> dict[str, np.ndarray]:
    """A column of ticks and empty cells would give a rate of 100%."""
    ticked = [name for name, values in named.items() if {*values.tolist()} == {1, UNKNOWN}]
    kept = {name: values for name, values in named.items() if name not in ticked}
    if ticked:
        message = (
            f"{source} has only 1 and empty cells for {', '.join(ticked)}. An empty cell means "
            "that the post was not checked, so those answers give no rate."
        )
        advice = "Write 0 where a label does not apply."
        if not any((values != UNKNOWN).any() for values in kept.values()):
            raise PolarError(f"{message}\n{advice}")
        notes.append(f"{message} {advice}")
    return kept


def _check_draws(found: CheckedRows) -> None:
    """A later sample left out the posts of the earlier ones, so it needs their answers."""
    earlier = {name for draw in found.draws for name in draw.after}
    if missing := earlier - {draw.name for draw in found.draws}:
        advice = "Add --random-sample." if OWN_DRAW in missing else "Give both after --checked."
        raise PolarError(
            f"A checked file adds to an earlier sample, which is not given.\n{advice}", "checked"
        )
    unanswered = []
    for label, values in found.values.items():
        answered = {found.chances[entry].draw for entry in np.flatnonzero(values != UNKNOWN)}
        if {name for draw in answered for name in draw.after} - {draw.name for draw in answered}:
            unanswered.append(label)
    if unanswered:
        found.notes.append(
            f"An earlier sample has no answers for {', '.join(unanswered)}, and its posts had no "
            "chance in the later one. The rates assume that they are like others with their scores."
        )
