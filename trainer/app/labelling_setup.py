"""What `polar label` starts with: its labels, their scores, its coder and its purpose."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from modeling_polar.conventions import PolarError, name_key

from ..data.answer_log import CODER, coder_key
from ..data.checked_file import CODERS, ROW, SETTLED, CheckedFile
from ..data.columns import column_named
from ..labelling.checked_rows import open_checked
from ..labelling.learner import Learner, post_vectors
from ..labelling.new_sample import check_not_a_sample
from ..labelling.post_scores import score_posts
from ..labelling.posts import Posts
from ..labelling.taught_rows import taught_labels
from ..training.members.post_vectors import TextEncoder
from .answer_sheet import AnswerSheet
from .labelling import Labelling, Purpose
from .logged_file import LoggedFile
from .served_model import ServedModel
from .settling import Settling


def open_labelling(
    checked: Path,
    posts: Posts,
    model: ServedModel,
    typed: Sequence[str],
    examples: Sequence[str],
    coder: str = "",
) -> Labelling:
    """`typed` are `NAME[=DESCRIPTION]`, and `examples` are `NAME=TEXT`."""
    check_not_a_sample(posts)
    known, file = model.config.labels, LoggedFile(checked, posts)
    files = [CheckedFile(file.table.source)] if checked.exists() else []
    coder = _coder_of(files[0], coder) if files else coder
    learner, scores = _learner(files, posts, model, typed, examples), {}
    # Scoring a file that has no predictions yet would keep the first post waiting.
    if posts.has_predictions and any(label.name in known for label in learner.labels):
        scores = score_posts(posts, model).scores
    if "" in (sheet := AnswerSheet(file, learner.labels, coder)).others:
        raise PolarError(
            f"{checked} has answers with no coder's name, which {coder} could contradict.\n"
            f"Write whose they are in a column {CODER}, or give another --checked."
        )
    return Labelling(sheet, learner, scores)


def open_settling(
    settled: Path, checked: Sequence[Path], posts: Posts, model: ServedModel, typed: Sequence[str]
) -> Settling:
    """`settled` takes the answers, and may be one of the `checked` files."""
    check_not_a_sample(posts)
    file = LoggedFile(settled, posts)
    files = [open_checked(path, posts).latest() for path in checked]
    return Settling(file, _learner(files, posts, model, typed, []), files)


def _learner(
    files: Sequence[CheckedFile],
    posts: Posts,
    model: ServedModel,
    typed: Sequence[str],
    examples: Sequence[str],
) -> Learner:
    known = model.config.labels
    if not typed and not examples:
        typed = (
            [name for file in files for name in _labels_in(file, posts, known)] if files else known
        )
    spellings = {name_key(label): label for label in known}
    parts = (item.partition("=") for item in typed)
    typed = [spellings.get(name_key(name), name) + sign + text for name, sign, text in parts]
    labels = taught_labels(files, posts, typed, examples)
    return Learner(post_vectors(posts, TextEncoder.of_model(model)), labels)


def _coder_of(file: CheckedFile, typed: str) -> str:
    """One coder's part of a sample needs no name, and takes no other."""
    pairs = zip(file.coders, file.cells(CODER), strict=True)
    names = {key: name for key, name in pairs if key not in ("", SETTLED)}
    is_part = column_named(file.table, CODERS) is not None
    if {*file.coders} == {SETTLED}:
        raise PolarError(
            f"{file.table.name} has the settled answers.\n"
            "To go on, give the coders' files after --checked, and add: --for settling"
        )
    if is_part and len(names) == 1:
        typed = typed or min(names)
    if names and (not typed or (is_part and coder_key(typed) not in names)):
        raise PolarError(
            f"{file.table.name} is for {' and '.join(sorted(names.values()))}.\n"
            "Open your own file, and say who you are with --coder. To settle, add: --for settling"
        )
    return names.get(coder_key(typed), typed)


def first_purpose(labelling: Labelling, model: ServedModel) -> Purpose:
    """That of the last answer, or of the rows. For a new file, teaching if a label is new."""
    if labelling.file.log.purpose:
        return cast(Purpose, labelling.file.log.purpose)
    if entries := labelling.entries():
        return "estimate" if all(entry.pick.chance for entry in entries) else "training"
    return "estimate" if {*labelling.sheet.labels} <= {*model.config.labels} else "training"


def _labels_in(file: CheckedFile, posts: Posts, known: Sequence[str]) -> list[str]:
    """The columns with answers, and the empty ones that stand just before the bookkeeping."""
    table, answered = file.table, file.answers(known, posts.table, posts.read_options)
    keys = {*map(name_key, [*answered, *file.label_names])}
    for column in reversed(range(column_named(table, ROW) or 0)):
        key = name_key(table.columns[column])
        is_own = column_named(posts.table, key) is not None and key not in map(name_key, known)
        if key not in keys and (is_own or any(file.cells(key))):
            break
        keys.add(key)
    return [name.strip() for name in table.columns if name_key(name) in keys]
