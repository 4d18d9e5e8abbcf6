"""What was stored with a release, or written against it, works with today's code."""

import argparse
import inspect
import json
import tarfile
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
from huggingface_hub import constants
from synthetic import TEXTS, nearly

from modeling_polar.conventions import upgrade
from polar_trainer import cli, evaluate
from polar_trainer.saving.folder import WORK
from polar_trainer.scoring.loader import load_model

ARCHIVE = Path(__file__).with_name("8cbc8bd.tar.xz")
# The first gives the same output as before, but for rounding. The second has its upgrade step.
REMOVED = {"cascade"}
LATER_DEFAULTS = {("explain", "--precision"): "auto", ("export", "--out"): "onnx"}
RECORD = json.loads(ARCHIVE.with_name("8cbc8bd.json").read_bytes())


@pytest.fixture(autouse=True)
def stored_files(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


def assert_predicts(folder, expected):
    results = load_model(folder).predict(TEXTS[:6], ["eng", "hin", "und"] * 2)
    assert results == nearly(expected, 1e-5)


@pytest.mark.parametrize("name", RECORD["models"])
def test_a_model_scores_the_same_and_is_saved_again_as_it_was(name):
    assert_predicts(name, RECORD["models"][name])
    load_model(name).save_pretrained("again", max_shard_size="2GB")
    assert_predicts("again", RECORD["models"][name])
    before, after = (json.loads(Path(f, "config.json").read_bytes()) for f in (name, "again"))
    for config in before, after:
        del config.get("polar_lda", config)["recipe"]["backbone"]  # a local path
    before = upgrade(before) if before["model_type"] == "polar" else before
    for key in before.keys() - {"transformers_version", "base"}:
        assert after[key] == before[key], key


def test_scores_files_are_read(polar):
    evaluate("data", "fast", save="today.safetensors")
    comparison = json.loads(
        polar("compare", "scores.safetensors", "today.safetensors", "--json")[1]
    )
    assert list(comparison["runs"].values()) == [RECORD["evaluation"]] * 2
    analysis = json.loads(polar("analyse", "fast", "--json")[1])
    assert analysis["scores"] == json.loads(Path("fast/training.json").read_bytes())["out_of_fold"]


@pytest.mark.parametrize("name", RECORD["killed"])
def test_a_run_that_the_release_left_unfinished_starts_again(name, polar):
    assert polar(*RECORD["killed"][name]["command"], "--out", name)[0] == 0
    assert not Path(name, WORK).exists()
    assert load_model(name).config.labels == load_model("fast").config.labels


@pytest.mark.parametrize("recipe", [(), ("--recipe", "fast", "--set", "head_width=8", "folds=2")])
def test_the_releases_fast_model_is_trained_further_on_its_own_encoder(recipe, polar):
    assert polar("train", "data", "--from", "fast", "--out", "further", *recipe)[0] == 0
    before, after = (load_model(folder).config for folder in ("fast", "further"))
    assert (after.encoders, after.normalize) == (before.encoders, [])


def test_the_releases_best_model_is_trained_further_above_its_own_frozen_layers(polar):
    options = "--recipe", "best", "--set", "head_width=8", "folds=2", "min_steps=0", "lora_rank=2"
    assert polar("train", "data", "--from", "best", "--out", "further", *options)[0] == 0
    assert load_model("further").config.recipe["members"]["main"]["frozen_layers"] == 1


@pytest.mark.parametrize("command", RECORD["flags"])
def test_every_flag_keeps_its_values_and_its_default(command):
    import_module(f"{cli.__name__}.{command}").add_arguments(parser := argparse.ArgumentParser())
    actions = {name: a for a in parser._actions for name in a.option_strings or [a.dest]}
    assert command in [module.__name__.rpartition(".")[2] for module in cli.COMMANDS]
    for name, earlier in RECORD["flags"][command].items():
        if name.lstrip("-") in REMOVED:
            assert name not in actions
            continue
        action = actions[name]
        default = LATER_DEFAULTS.get((command, name), earlier["default"])
        assert (action.nargs, str(action.default)) == (earlier["nargs"], default), name
        assert name == "--precision" or set(earlier["choices"]) <= set(action.choices or ()), name
    required = {name for name, action in actions.items() if action.required}
    assert required <= {name for name, flag in RECORD["flags"][command].items() if flag["required"]}


@pytest.mark.parametrize("precision", RECORD["flags"]["predict"]["--precision"]["choices"])
def test_every_precision_still_labels(precision, polar):
    code, rows, _ = polar(
        "predict", "data/dev/eng.csv", "--model", "fast", "--precision", precision
    )
    assert (code, "score_political" in rows) == (0, True)


@pytest.mark.parametrize("name", RECORD["signatures"])
def test_every_public_name_takes_the_arguments_that_it_took(name):
    package, path = name.split(":")
    module = import_module(package)
    assert path.partition(".")[0] in module.__all__
    value, earlier = reduce(getattr, path.split("."), module), RECORD["signatures"][name]
    earlier = [parameter for parameter in earlier or () if parameter[0] not in REMOVED]
    parameters = inspect.signature(value).parameters if earlier else {}
    for place, (argument, kind, default) in enumerate(earlier):
        assert parameters[argument].kind.name == kind
        assert default in (repr(parameters[argument].default), repr(inspect.Parameter.empty))
        assert kind != "POSITIONAL_OR_KEYWORD" or list(parameters)[place] == argument
    for argument in parameters.keys() - {argument for argument, *_ in earlier}:
        assert parameters[argument].default is not inspect.Parameter.empty
