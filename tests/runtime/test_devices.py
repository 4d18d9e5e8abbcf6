"""Choosing a device, and what GPUs and Windows need. All of it runs on a CPU."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from synthetic import posts, scores, write_csv

from modeling_polar import PolarError, encoders
from polar_trainer.cli import main
from polar_trainer.runtime.device import chosen_device
from polar_trainer.runtime.terminal import quoted
from polar_trainer.scoring.loader import load_model

LENGTHS = np.random.default_rng(0).lognormal(3.3, 0.6, 300).astype(int).clip(3, 256).tolist()


@pytest.mark.parametrize(
    ("present", "asked", "chosen"),
    [
        (None, "auto", "cpu"),
        ("cuda", "auto", "cuda"),
        ("cuda", "CPU", "cpu"),
        ("mps", "auto", "cpu"),
        ("mps", "mps", "mps"),
    ],
)
def test_a_mac_uses_its_gpu_only_on_request(present, asked, chosen, monkeypatch):
    accelerator = present and torch.device(present)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: accelerator)
    assert chosen_device(asked) == torch.device(chosen)
    with pytest.raises(PolarError, match="no device xpu"):
        chosen_device("xpu")


@pytest.mark.parametrize(
    "command", ["predict", "evaluate", "report", "calibrate", "distill", "train"]
)
def test_a_command_refuses_a_device_that_is_not_there(command, polar, model_dir, tmp_path):
    file = write_csv(tmp_path / "posts.csv", posts(120))
    flags = ["--from" if command == "train" else "--model", model_dir]
    flags += ["--out", tmp_path / "out"] * (command in ("calibrate", "distill", "train"))
    code, _, message = polar(command, file, *flags, "--device", "tpu")
    assert (code, "no device tpu" in message) == (2, True)


def test_a_gpus_batches_end_where_the_lengths_fall():
    batches = list(encoders.batches_by_length(LENGTHS, torch.device("cuda")))
    assert sorted(row for batch in batches for row in batch) == list(range(300))
    assert sum(len(batch) * LENGTHS[batch[0]] for batch in batches) < 1.4 * sum(LENGTHS)


def test_mps_gets_few_shapes_and_the_padding_changes_no_score(model_dir, monkeypatch):
    mps, shapes = torch.device("mps"), set()
    for seed in range(30):
        lengths = np.random.default_rng(seed).choice(LENGTHS, 200).tolist()
        for batch in encoders.batches_by_length(lengths, mps):
            ids = [[5] * lengths[row] for row in batch]
            shapes.add(encoders.pad(ids, 0, encoders.length_multiple(mps))[0].shape)
    assert all(rows.bit_count() == 1 and tokens % 16 == 0 for rows, tokens in shapes)
    model = load_model(model_dir)
    expected = scores(model)
    monkeypatch.setattr(encoders, "length_multiple", lambda _: 16)
    assert scores(model) == pytest.approx(expected, abs=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_with_windows_setting_a_loaded_model_holds_no_file_open(fit, data, tmp_path, monkeypatch):
    monkeypatch.setitem(encoders.FILE_ACCESS, "disable_mmap", True)
    model = fit(data, tmp_path, tuning="lora", folds=1, epochs=1, min_steps=0)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert len(scores(model)) == 12


def test_stdout_is_utf_8_whatever_the_system_chose(model_dir, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["explain", "चुनाव vote", "--model", str(model_dir)]) == 0
    stdout.flush()
    assert stdout.buffer.getvalue().decode().startswith("चुनाव vote")


def test_a_suggested_argument_is_quoted_for_every_shell():
    assert [quoted(text) for text in ("Body", "Tweet Text", "torch>=2")] == [
        *("Body", '"Tweet Text"', '"torch>=2"')
    ]


def test_the_gpu_check_runs_every_path(capsys, monkeypatch):
    monkeypatch.setenv("POLAR_CACHE", "")
    check = runpy.run_path(str(Path(__file__).parents[2] / "scripts/gpu_check.py"))
    assert check["main"]("cpu", ["fp32"]) == 0
    assert capsys.readouterr().out.count("ok     ") == len(list(check["checks"]())) == 15
