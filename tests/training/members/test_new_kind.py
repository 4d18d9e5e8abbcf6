"""A new kind of member, with its head, from this one file."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from synthetic import WORDS, scores

from modeling_polar import PolarError
from modeling_polar.ensemble import HEADS
from polar_trainer import evaluate, load_model
from polar_trainer.data.folds import DEV
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.training.members.fit import Fit, HeadPart
from polar_trainer.training.members.kinds import MEMBER_KINDS


def word_counts(texts):
    return torch.tensor([[1.0, *(text.split().count(word) for word in WORDS)] for text in texts])


class WordHead(torch.nn.Linear):
    reads = "text"

    def __init__(self, labels):
        super().__init__(1 + len(WORDS), labels, bias=False)

    def forward(self, texts, language_ids):
        return super().forward(word_counts(texts))


@dataclass(frozen=True)
class WordFit(Fit):
    """Least squares on word counts."""

    fold: int

    @classmethod
    def plan(cls, name, member, languages, context):
        chosen = languages[context.data.language_ids]
        folds = range(context.folds(member))
        return [
            cls(name, member, chosen, context, context.folder(name, member, f), f) for f in folds
        ]

    def steps(self):
        return 1

    @torch.no_grad()
    def run(self, report_step):
        data = self.context.data
        counts, rows = word_counts(data.texts), self.chosen & data.training(self.fold)
        head = WordHead(len(data.label_names))
        solution = np.linalg.lstsq(counts[rows].numpy(), 8 * data.labels[rows] - 4)[0]
        head.weight[:] = torch.tensor(solution.T)
        unseen = np.flatnonzero(np.isin(data.folds, [self.fold, DEV]))
        held_out = (counts[unseen] @ head.weight.T).sigmoid().numpy()
        self.folder.save(
            head, {"type": "words"}, {"rows": unseen, "with_language": held_out, "pooled": held_out}
        )

    def parts(self):
        head = WordHead(len(self.context.data.label_names))
        head.load_state_dict(self.folder.tensors())
        return [HeadPart({"member": self.name, "settings": self.folder.settings()}, head)]


def test_it_is_trained_blended_saved_and_loaded(fit, data, tmp_path, monkeypatch):
    settings = {"members": {"main": {"learning_rate": 1e-9}, "words": {"head": "words"}}}
    settings |= {"combine": "blend", "epochs": 1, "min_steps": 0}
    with pytest.raises(PolarError, match="head cannot be 'words'"):
        fit(data, tmp_path, **settings)
    monkeypatch.setitem(sys.modules, "polar_trainer.training.members.words", sys.modules[__name__])
    monkeypatch.setitem(MEMBER_KINDS, "words", "words:WordFit")
    monkeypatch.setitem(HEADS, "words", WordHead)

    model = fit(data, tmp_path, **settings)
    assert [head["member"] for head in model.config.heads] == ["main", "main", "words", "words"]
    assert evaluate(data, tmp_path)["macro_f1"] == 1
    texts = [line.split(",")[1] for line in (data / "dev/amh.csv").read_text().splitlines()[1:]]
    expected = Outcomes.load(tmp_path).dev().scores[:40]
    assert scores(model, texts, "amh") == pytest.approx(expected, abs=1e-3)
    with pytest.raises(PolarError, match="words reads the text itself"):
        load_model(tmp_path, "int8")


def test_a_kind_that_cannot_tune_its_encoder_says_so(fit, data, tmp_path):
    with pytest.raises(PolarError, match="logistic cannot tune its encoder"):
        fit(data, tmp_path, head="logistic", tuning="full")
