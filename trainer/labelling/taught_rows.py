"""What there is to teach: labels as a user types them, and the answers in checked files."""

import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from modeling_polar.conventions import PolarError, name_key

from ..data.agreed_answers import AgreedAnswers
from ..data.checked_file import (
    DEFINITION,
    ENCODER,
    EXAMPLES,
    VECTORS,
    CheckedFile,
    Label,
    with_stored,
)
from .checked_rows import Pick, post_numbers
from .learner import Learner
from .new_sample import NewSample, check_not_a_sample
from .posts import Posts

logger = logging.getLogger(__name__)

HOW_TO_NAME = 'for example: --labels "press=Attacks on journalists or the news media."'
# A spreadsheet's cell holds 32,767 characters, of which an emoji takes two.
LONGEST_CELL = 16_000


@dataclass
class TaughtRows:
    """`picks` are the files' rows in order, answered or not.

    An unsettled post's answer is the share of its coders who said 1.
    """

    labels: list[Label]
    picks: list[Pick]
    answers: dict[int, dict[str, float]]

    def given(self, label: str) -> list[float]:
        return [answers[label] for answers in self.answers.values() if label in answers]

    def warn_of_answers(self) -> None:
        """Where the checked files teach nothing, or only half."""
        for name, _, _ in self.labels if self.picks else ():
            if not (given := self.given(name)):
                logger.warning(f"The checked files have no answers for {name} yet.")
            elif all(given) and len(given) < len(self.picks):
                logger.warning(
                    f"The checked files have only 1 and empty cells for {name}. An empty cell "
                    "teaches nothing, so write 0 where the label does not apply."
                )

    def next_sample(self, posts: Posts, learner: Learner, size: int) -> NewSample:
        """The posts that would teach most. None has the text of one of these rows."""
        rows = learner.fit(self.answers).queue(size, [post for post, _ in self.picks])
        if not rows:
            raise PolarError(f"Every text of {posts.table.name} is in a checked file already.")
        if len(rows) < size:
            logger.warning(
                f"Only {len(rows)} different texts are left, so the sample has them all."
            )
        names = [label.name for label in self.labels]
        return NewSample(posts, [*map(Pick, rows)], names, learner_cells(learner))


def read_taught(
    files: Sequence[CheckedFile],
    posts: Posts,
    typed: Sequence[str] = (),
    examples: Sequence[str] = (),
) -> TaughtRows:
    """The answers for the `taught_labels`."""
    notes = list[str]()
    by_file = [post_numbers(file.latest(), posts, notes) for file in files]
    labels = taught_labels(files, posts, typed, examples)
    picks, agreed = gathered(files, by_file, posts, labels)
    by_label = {label.name: agreed.values(label.name) for label in labels}
    answers = {
        post: given
        for post, _ in picks
        if (given := {name: of[post] for name, of in by_label.items() if post in of})
    }
    for note in notes + agreed.notes():
        logger.warning(note)
    return TaughtRows(labels, picks, answers)


def gathered(
    files: Sequence[CheckedFile], by_file: list[list[int | None]], posts: Posts, labels: list[Label]
) -> tuple[list[Pick], AgreedAnswers]:
    """The rows that have a post in `by_file`, and their answers for the `labels`."""
    picks, agreed = [], AgreedAnswers(posts.place, {n for f in files for n in f.split_posts})
    names = {name_key(label.name): label.name for label in labels}
    for file, numbers in zip(files, by_file, strict=True):
        pairs = zip(numbers, file.chances, strict=True)
        picks += [Pick(post, chance) for post, chance in pairs if post is not None]
        columns = file.answers([*names.values()], options=posts.read_options).items()
        named = {names[name_key(name)]: values for name, values in columns}
        agreed.add(file.table.name, numbers, file.coders, named)
    return picks, agreed


def taught_labels(
    files: Sequence[CheckedFile], posts: Posts, typed: Sequence[str], examples: Sequence[str]
) -> list[Label]:
    """Those that are `typed` as `NAME[=DESCRIPTION]`, or else those of the files.

    `examples` are `NAME=TEXT`. A label keeps the description and example texts that a file has.
    """
    check_not_a_sample(posts)
    stored = ([*f.label_names, *f.answers([], posts.table, posts.read_options)] for f in files)
    named = _typed_labels(typed or [name for names in stored for name in names], examples)
    labels = [with_stored(label, files) for label in named]
    _check_labels(labels, posts)
    return labels


def _typed_labels(typed: Sequence[str], examples: Sequence[str]) -> list[Label]:
    """If no label is `typed`, the `examples` name them."""
    parts = (map(str.strip, item.partition("=")) for item in typed)
    found = {name_key(name): Label(name, description) for name, _, description in parts}
    first = next(iter(found.values())).name if typed else "press"
    for item in examples:
        name, _, text = map(str.strip, item.partition("="))
        if not text or (typed and name_key(name) not in found):
            raise PolarError(
                f"The example {item[:60]!r} is not a label's name, = and a text.\nFor example: "
                f'--example "{first}=A text that has the label."'
            )
        label = found.get(name_key(name), Label(name))
        found[name_key(name)] = label._replace(examples=(*dict.fromkeys([*label.examples, text]),))
    return [*found.values()]


def learner_cells(learner: Learner) -> dict[str, str | None]:
    """Those by which `train` finds the learner's encoder, its vectors and its labels again."""
    vectors = learner.vectors
    return {ENCODER: vectors.encoder.name, VECTORS: vectors.name, **label_cells(learner.labels)}


def label_cells(labels: Collection[Label]) -> dict[str, str | None]:
    """Every label has a definition's column, by which `train` tells it from the posts' columns."""
    cells = {DEFINITION + label.name: label.description or None for label in labels}
    for name, _, examples in labels:
        cells |= {EXAMPLES + name: json.dumps(examples, ensure_ascii=False)} if examples else {}
    for column, cell in cells.items():
        if len(cell or "") > LONGEST_CELL:
            raise PolarError(
                f"The cell {column} would have more than {LONGEST_CELL:,} characters, which is "
                "the limit.\nGive a shorter description, or fewer example texts."
            )
    return cells


def _check_labels(labels: Sequence[Label], posts: Posts) -> None:
    if not labels:
        raise PolarError(f"There is no label to teach.\nName one, {HOW_TO_NAME}")
    text = name_key(posts.text_name)
    for label in labels:
        if (key := name_key(label.name)) in ("", text) or key.startswith("sample_"):
            raise PolarError(
                f"A label cannot be called {label.name!r}.\nChoose another name, {HOW_TO_NAME}"
            )
    label_cells(labels)
