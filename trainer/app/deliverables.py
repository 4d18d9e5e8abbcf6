"""The labelling page's two buttons: a model and a report, both beside the checked file."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modeling_polar.conventions import PolarError, name_key

from ..data.tables.formats import plain_name
from ..labelling.breakdowns import Question
from ..labelling.checked_rows import open_checked, read_checked
from ..runtime.terminal import quoted
from .labelling import Labelling
from .page import Page
from .served_model import ServedModel
from .tasks import Task, page_message

# Converting a new model to int8 takes a minute, which fewer posts would not repay.
INT8_PAYS_FROM = 2000


class Deliverables:
    """The `page` has the given model until one is trained, in this run or an earlier one."""

    def __init__(self, labelling: Labelling, page: Page, by: Sequence[str]) -> None:
        self.labelling, self.page, self.by = labelling, page, by
        self.checked, self._given = labelling.file.table.path, page.model
        stem = plain_name(self.checked).stem
        self.report_file = self.checked.with_name(f"{stem}-report.html")
        self.tasks = dict[str, Task]()
        if self.report_file.is_file():
            self.tasks["report"] = Task(None, f"An earlier report is in {self.report_file}.")
        self.model_folder = self._take_up_model(stem)

    def start(self, kind: str) -> None:
        """One at a time, so that a double click does it once, and a report has a whole model."""
        if not any(task.is_running for task in self.tasks.values()):
            work = self._train if kind == "train" else self._report
            self.tasks[kind] = Task(work, "Starting…")

    def state(self) -> dict[str, Any]:
        return {
            kind: {
                "is_busy": task.is_running,
                "status": "" if task.error else task.status,
                "error": page_message(task.error),
                "warnings": [*task.warnings],
            }
            for kind, task in [*self.tasks.items()]
        }

    def _take_up_model(self, stem: str) -> Path:
        """Goes on with an earlier run's model, and returns the folder for the next.

        That is a new one if the last is the given model, or holds anything but these labels' model.
        """

        def folder(number: int) -> Path:
            return self.checked.with_name(f"{stem}-model{f'-{number}' * (number > 1)}")

        taken = [*takewhile(Path.exists, map(folder, count(1)))]
        given = self._given.source and Path(self._given.source).resolve()
        if taken and taken[-1].resolve() != given:
            with suppress(PolarError, OSError):
                model, asked = self._opened(taken[-1]), map(name_key, self.labelling.sheet.labels)
                if not {*map(name_key, model.config.labels)}.isdisjoint(asked):
                    self.tasks["train"] = Task(None, self._use(model))
                    return taken[-1]
        return folder(len(taken) + 1)

    def _opened(self, folder: Path) -> ServedModel:
        is_small = self._given.precision == "auto" and len(self.labelling.posts) < INT8_PAYS_FROM
        precision = "fp32" if is_small else self._given.precision
        return ServedModel(str(folder), precision, self._given.device)

    def _use(self, model: ServedModel) -> str:
        self.page.model = model
        return (
            f"The model is in {model.source}, and the other tabs and the report now use it.\n"
            f"To label a file: polar predict FILE --model {quoted(str(model.source))}"
        )

    def _train(self, task: Task) -> None:
        from ..training.train_recipe import train

        task.advance("Training. You can go on labelling.")
        with self._snapshot(task) as checked:
            (learning := self.labelling.learning).start()
            learning.vectors.wait_for_first()
            train(
                checked, "taught", out=self.model_folder, backbone=learning.vectors.encoder.source
            )
        # The checked file's other columns are no news to anyone here.
        task.warnings = [one for one in task.warnings if not one.lstrip().startswith("Left out:")]
        task.advance(self._use(self._opened(self.model_folder)))

    def _report(self, task: Task) -> None:
        from ..reports.posts_files import write_report
        from ..reports.posts_report import report_figures

        model, posts = self.page.model, copy(self.labelling.posts)
        task.advance(f"Writing the report with {model.name}. Scoring a large file takes long.")
        # The predictions in the file are not those of a model that was trained here.
        posts.has_predictions &= model is self._given
        with self._snapshot(task) as files:
            opened = [open_checked(file, posts) for file in files]
            checked = read_checked(opened, posts, model.config.labels, random_sample=False)
        checked.notes = [note.replace(str(files[-1]), str(self.checked)) for note in checked.notes]
        figures = report_figures(posts, model, checked, Question(self.by))
        write_report(figures, Path(posts.table.name).name, self.report_file)
        task.advance("\n".join([*figures["summary"], f"The report is in {self.report_file}."]))

    @contextmanager
    def _snapshot(self, task: Task) -> Iterator[list[Path]]:
        """The answers as they are now, since more may come while they are read."""
        entries, coded = self.labelling.entries(), self.labelling.coded
        if not coded and all(entry.answer.is_blank and not entry.disputed for entry in entries):
            raise PolarError("There are no answers yet.")
        with TemporaryDirectory() as folder:
            files, name = [file for file in coded if file != self.checked], str(self.checked)
            snapshot = Path(folder, self.checked.name)
            files += [shutil.copyfile(self.checked, snapshot)] if self.checked.exists() else []
            try:
                yield files
            except PolarError as error:
                raise PolarError(str(error).replace(str(snapshot), name), error.option) from None
            finally:
                task.warnings = [one.replace(str(snapshot), name) for one in task.warnings]
