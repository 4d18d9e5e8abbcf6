"""Training and evaluating multi-label text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modeling_polar.errors import PolarError

if TYPE_CHECKING:
    from .data.cooccurrence import label_graphs
    from .finetuning.arguments import PolarTrainingArguments
    from .finetuning.collator import PolarCollator
    from .finetuning.sampler import LanguageBalancedSampler
    from .finetuning.trainer import PolarTrainer
    from .inference.batch_labeller import BatchLabeller
    from .inference.evaluate import evaluate
    from .models.loading import load_ready_model
    from .sampling.dataframes import draw_sample, estimate_rates
    from .training.estimator import PolarClassifier
    from .training.train_recipe import train

__all__ = [
    "BatchLabeller",
    "LanguageBalancedSampler",
    "PolarClassifier",
    "PolarCollator",
    "PolarError",
    "PolarTrainer",
    "PolarTrainingArguments",
    "draw_sample",
    "estimate_rates",
    "evaluate",
    "label_graphs",
    "load_ready_model",
    "train",
]

_MODULES = {
    "BatchLabeller": ".inference.batch_labeller",
    "LanguageBalancedSampler": ".finetuning.sampler",
    "PolarClassifier": ".training.estimator",
    "PolarCollator": ".finetuning.collator",
    "PolarTrainer": ".finetuning.trainer",
    "PolarTrainingArguments": ".finetuning.arguments",
    "draw_sample": ".sampling.dataframes",
    "estimate_rates": ".sampling.dataframes",
    "evaluate": ".inference.evaluate",
    "label_graphs": ".data.cooccurrence",
    "load_ready_model": ".models.loading",
    "train": ".training.train_recipe",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without torch.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
