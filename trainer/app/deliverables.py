"""The labelling page's two buttons: a model and a report, both beside the checked file."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modeling_polar.errors import PolarError

from ..runtime.shell import quoted
from ..sampling.checked_rows import open_checked, read_checked
from ..sampling.post_scores import prediction_columns
from ..sampling.posts import Posts
from ..tables.formats import plain_name
from .file_job import REPORT_EXAMPLES
from .labelling import Labelling
from .served_model import ServedModel
from .tasks import Task, without_flags

# Converting a new model to int8 takes a minute, which fewer posts would not repay.
INT8_PAYS_FROM = 2000


class Deliverables:
    """`model` is the one given until one is trained, which `on_trained` is then told of."""

    def __init__(
        self,
        labelling: Labelling,
        model: ServedModel,
        by: Sequence[str],
        on_trained: Callable[[ServedModel], object],
    ) -> None:
        self.labelling, self.model, self.by, self.on_trained = labelling, model, by, on_trained
        self.checked, self._given = labelling.sheet.file.path, model
        stem = plain_name(self.checked).stem
        self.model_folder = self.checked.with_name(f"{stem}-model")
        self.report_file = self.checked.with_name(f"{stem}-report.html")
        self.tasks = dict[str, Task]()

    @property
    def is_busy(self) -> bool:
        return any(task.is_running for task in self.tasks.values())

    def start(self, kind: str) -> None:
        """One at a time, so that a double click does it once, and a report has a whole model."""
        if not self.is_busy:
            work = self._train if kind == "train" else self._report
            self.tasks[kind] = Task(work, "Starting…")

    def state(self) -> dict[str, Any]:
        return {
            kind: {
                "is_busy": task.is_running,
                "status": "" if task.error else task.status,
                "error": without_flags(task.error),
                "warnings": [*map(without_flags, task.warnings)],
            }
            for kind, task in self.tasks.items()
        }

    def _train(self, task: Task) -> None:
        from ..training.taught_model import train_taught

        task.advance("Training. You can go on labelling.")
        with self._snapshot(task) as checked:
            (learning := self.labelling.learning).start()
            learning.vectors.wait_for_first()
            train_taught([checked], self.model_folder, learning.vectors)
        # The checked file's other columns are no news to anyone here.
        task.warnings = [one for one in task.warnings if not one.lstrip().startswith("Left out:")]
        is_small = self.model.precision == "auto" and len(self.labelling.posts) < INT8_PAYS_FROM
        precision = "fp32" if is_small else self.model.precision
        self.model = ServedModel(str(self.model_folder), precision, self.model.device)
        self.on_trained(self.model)
        task.advance(
            f"The model is in {self.model_folder}, and the other tabs and the report now use it.\n"
            f"To label a file: polar predict FILE --model {quoted(str(self.model_folder))}"
        )

    def _report(self, task: Task) -> None:
        from ..reports.posts_html import write_report
        from ..reports.posts_report import report_figures

        task.advance(f"Writing the report with {self.model.name}. Scoring a large file takes long.")
        posts = self.labelling.posts
        posts = posts if self.model is self._given else _without_predictions(posts)
        with self._snapshot(task) as file:
            table = replace(open_checked(file, posts), name=str(self.checked))
            checked = read_checked([table], posts, self.model.config.labels, random_sample=False)
        days = posts.days(None, None)
        figures = report_figures(posts, self.model, checked, self.by, days, REPORT_EXAMPLES)
        figures["next_command"] = None
        write_report(figures, Path(posts.table.name).name, self.report_file)
        task.advance("\n".join([*figures["summary"], f"The report is in {self.report_file}."]))

    @contextmanager
    def _snapshot(self, task: Task) -> Iterator[Path]:
        """The answers as they are now, since more may come while they are read."""
        if all(entry.answer.is_open for entry in self.labelling.entries()):
            raise PolarError("There are no answers yet.")
        with TemporaryDirectory() as folder:
            copy = shutil.copyfile(self.checked, Path(folder, self.checked.name))
            try:
                yield copy
            except PolarError as error:
                raise PolarError(str(error).replace(str(copy), str(self.checked))) from None
            finally:
                task.warnings = [one.replace(str(copy), str(self.checked)) for one in task.warnings]


def _without_predictions(posts: Posts) -> Posts:
    """Those of another model."""
    table = posts.table
    if not (dropped := prediction_columns(table, [])):
        return posts

    def kept(cells: list[Any]) -> list[Any]:
        return [cell for column, cell in enumerate(cells) if column not in dropped]

    fewer = replace(
        table,
        columns=kept(table.columns),
        schema=None,
        rows=lambda: ((place, kept(cells)) for place, cells in table.rows()),
    )
    return Posts(fewer, posts.read_options, posts.file.default_language)
