"""`PolarTrainer` as recipes and `distill` run it: quietly, and so that a killed run resumes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import PrinterCallback

from ..runtime.device import compute_dtype
from ..runtime.heap import release_free_pages
from .arguments import PolarTrainingArguments
from .callbacks import MarkCheckpoints, ReportProgress, last_complete_checkpoint
from .low_memory import LowMemoryTrainer
from .trainer import PolarTrainer


def resumable_arguments(
    folder: Path, device: torch.device, precision: str, **schedule: Any
) -> PolarTrainingArguments:
    """The caller counts the graphs and fits the thresholds, from more rows than one fit has."""
    args = PolarTrainingArguments(
        output_dir=str(folder),
        use_cpu=device.type == "cpu",
        bf16=compute_dtype(precision, device) == torch.bfloat16,
        count_label_graphs=False,
        fit_thresholds=False,
        checkpoint_trainable_only=True,
        save_total_limit=2,
        label_names=["labels", "language_ids"],
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
        **schedule,
    )
    # Several GPUs are for accelerate launch. DataParallel would copy the encoder every step.
    args._n_gpu = min(args.n_gpu, 1)
    return args


def train_to_end(
    model: nn.Module,
    args: PolarTrainingArguments,
    report_step: Callable[[int], object],
    **trainer_arguments: Any,
) -> PolarTrainer:
    """From the last complete checkpoint, if there is one."""
    trainer = LowMemoryTrainer(model, args, **trainer_arguments)
    trainer.remove_callback(PrinterCallback)
    for callback in MarkCheckpoints(), ReportProgress(report_step):
        trainer.add_callback(callback)
    trainer.train(last_complete_checkpoint(Path(str(args.output_dir))))
    release_free_pages()
    return trainer
