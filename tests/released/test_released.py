"""What was stored with a release, or written against it, works with today's code."""

import argparse
import hashlib
import inspect
import json
import tarfile
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from synthetic import TEXTS

from polar_trainer import cli, evaluate
from polar_trainer.models.folder import WORK, begin_work, begun_by_first_release
from polar_trainer.models.loading import load_model
from polar_trainer.recipes.parser import load_recipe
from polar_trainer.training.train_recipe import planned_recipe

ARCHIVE = Path(__file__).with_name("8cbc8bd.tar.xz")
# Each gives the same output as before, but for rounding.
LATER_DEFAULTS = {("explain", "--precision"): "auto"}
RECORD = json.loads(ARCHIVE.with_name("8cbc8bd.json").read_bytes())


@pytest.fixture(autouse=True)
def stored_files(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


def assert_predicts(folder, expected, tolerance=1e-5):
    results = load_model(folder).predict(TEXTS[:6], ["eng", "hin", None] * 2)
    for result, earlier in zip(results, expected, strict=True):
        assert result == earlier | {"scores": pytest.approx(earlier["scores"], abs=tolerance)}


@pytest.mark.parametrize("name", RECORD["models"])
def test_a_model_scores_the_same_and_is_saved_again_as_it_was(name):
    assert_predicts(name, RECORD["models"][name])
    load_model(name).save_pretrained("again", max_shard_size="2GB")
    assert_predicts("again", RECORD["models"][name])
    before, after = (json.loads(Path(f, "config.json").read_bytes()) for f in (name, "again"))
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
def test_a_killed_run_takes_only_its_remaining_steps_and_ends_the_same(name, polar, monkeypatch):
    run, steps, backward = RECORD["killed"][name], [], torch.Tensor.backward
    monkeypatch.setattr(torch.Tensor, "backward", lambda *a, **k: steps.append(backward(*a, **k)))
    assert polar(*run["command"], "--out", name)[0] == 0
    assert len(steps) == run["steps"]
    assert_predicts(name, run["predictions"], tolerance=1e-3)
    assert not load_model(name).config.normalize


@pytest.mark.parametrize(
    ("name", "digest"),
    {"fast": "b4f8cc2b3b73", "best": "86c98cf02b82", "best-gpu": "909501966444"}.items(),
)
def test_a_run_that_the_release_began_goes_on_with_that_releases_recipe(name, digest):
    begin_work(Path("killed-train"))
    begin_work(Path("new"))
    Path("new", WORK, "main-0").mkdir()
    assert not begun_by_first_release(Path("new"))
    recipe = load_recipe(name, first_release=begun_by_first_release(Path("killed-train")))
    assert hashlib.sha256(repr(recipe.model_dump()).encode()).hexdigest()[:12] == digest


@pytest.mark.parametrize("recipe", [(), ("--recipe", "fast", "--set", "head_width=8", "folds=2")])
def test_the_releases_fast_model_is_trained_further_on_its_own_encoder(recipe, polar):
    assert polar("train", "data", "--from", "fast", "--out", "further", *recipe)[0] == 0
    before, after = (load_model(folder).config for folder in ("fast", "further"))
    assert (after.encoders, after.normalize) == (before.encoders, [])


def test_the_releases_best_model_goes_on_with_its_layers_and_todays_with_its_own(best_dir):
    plans = (planned_recipe("best", {}, load_model(folder)) for folder in ("best", best_dir))
    found = [(plan.members["main"].frozen_layers, plan.members["main"].graph) for plan in plans]
    assert found == [(8, "none"), (6, "weighted")]


@pytest.mark.parametrize("command", RECORD["flags"])
def test_every_flag_keeps_its_values_and_its_default(command):
    import_module(f"{cli.__name__}.{command}").add_arguments(parser := argparse.ArgumentParser())
    actions = {name: a for a in parser._actions for name in a.option_strings or [a.dest]}
    assert command in [module.__name__.rpartition(".")[2] for module in cli.COMMANDS]
    for name, earlier in RECORD["flags"][command].items():
        action = actions[name]
        default = LATER_DEFAULTS.get((command, name), earlier["default"])
        assert (action.nargs, str(action.default)) == (earlier["nargs"], default), name
        assert set(earlier["choices"]) <= set(action.choices or earlier["choices"]), name
    required = {name for name, action in actions.items() if action.required}
    assert required <= {name for name, flag in RECORD["flags"][command].items() if flag["required"]}


@pytest.mark.parametrize("name", RECORD["signatures"])
def test_every_public_name_takes_the_arguments_that_it_took(name):
    package, path = name.split(":")
    module = import_module(package)
    assert path.partition(".")[0] in module.__all__
    value, earlier = reduce(getattr, path.split("."), module), RECORD["signatures"][name]
    parameters = inspect.signature(value).parameters if earlier else {}
    for place, (argument, kind, default) in enumerate(earlier):
        assert parameters[argument].kind.name == kind
        assert default in (repr(parameters[argument].default), repr(inspect.Parameter.empty))
        assert kind != "POSITIONAL_OR_KEYWORD" or list(parameters)[place] == argument
    for argument in parameters.keys() - {argument for argument, *_ in earlier}:
        assert parameters[argument].default is not inspect.Parameter.empty
