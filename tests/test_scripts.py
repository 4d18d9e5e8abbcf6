"""The experiments' scripts, on a tiny encoder."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from synthetic import write_csv
from transformers import DebertaV2Config, DebertaV2Model

from polar_trainer import train
from polar_trainer.data.licences import benchmarks_among
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.scoring.loader import load_model

SCRIPTS = Path(__file__).parents[1] / "scripts"


@pytest.fixture(autouse=True)
def scripts_import_each_other(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)


@pytest.fixture
def reproduce(data, tmp_path, monkeypatch):
    """Runs a part of a script, and returns each of its tables as cells by row name."""

    def reproduce(name, part, *options):
        script = str(SCRIPTS / f"{name}.py")
        arguments = [script, "--data", data, "--out", tmp_path, "--parts", part, *options]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(script, run_name="__main__")
        tables = []
        for section in (tmp_path / f"{part}.md").read_text().split("## ")[1:]:
            lines = [line for line in section.splitlines() if line.startswith("|")][2:]
            rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
            tables.append({name.replace("\\", ""): cells for name, *cells in rows})
        return tables

    return reproduce


def test_the_ablation_compares_its_rows_and_trains_none_twice(reproduce, backbone, tmp_path):
    options = ["--seeds", 1, "--set", f"backbone={backbone}", "head_width=16", "epochs=1"]
    tables = reproduce("reproduce_polar_lda", "ablation", *options)
    for table in tables:
        score, _, against, difference = table["no graph"]
        assert float(difference.split()[0]) == pytest.approx(
            float(score) - float(table[against][0]), abs=0.0016
        )

    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "scores").iterdir()}
    assert len(written) == len(tables[0])
    assert reproduce("reproduce_polar_lda", "ablation", *options) == tables
    assert {file: file.stat().st_mtime_ns for file in (tmp_path / "scores").iterdir()} == written


def test_the_tuned_ablation_scores_half_of_a_sample(reproduce, backbone, tmp_path):
    options = ["--seeds", 1, "--rows", 40, "--set", f"backbone={backbone}", "head_width=16"]
    every, _ = reproduce("reproduce_polar_lda", "tuned", *options, "frozen_layers=1", "epochs=1")
    assert len({precision for _, _, precision, _ in every.values()}) == 3
    for file in (tmp_path / "scores").iterdir():
        assert len(Outcomes.load(file).out_of_fold().keys) == pytest.approx(60, abs=3)


def test_the_sampled_system_and_fast_are_scored_on_the_same_rows(
    reproduce, backbone, tmp_path, monkeypatch
):
    def train_tiny(*arguments, settings, **options):
        tiny = {"backbone": str(backbone), "layers": None, "head_width": 16, "epochs": 1}
        return train(*arguments, settings=settings | tiny, **options)

    monkeypatch.setattr("polar_trainer.train", train_tiny)
    every, _ = reproduce("reproduce_polar_lda", "sampled", "--rows", 40, "--set", "folds=2")
    assert [*every] == ["polar-lda-frozen", "fast"]
    paper, fast = (Outcomes.load(file) for file in tmp_path.glob("*/test.safetensors"))
    assert (paper.keys == fast.keys).all()


@pytest.mark.parametrize("tokens", [3, 16, 40])
def test_leaving_out_unreached_positions_changes_no_state(tokens):
    from reproduce_polar_lda import only_reached_positions

    sizes = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": 50, "position_buckets": 16}
    relative = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "share_att_key": True}
    config = DebertaV2Config(num_hidden_layers=1, num_attention_heads=2, **sizes, **relative)
    config.initializer_range = 1.0
    model, ids = DebertaV2Model(config).eval(), torch.arange(tokens)[None]
    whole = model(ids)[0]
    with only_reached_positions():
        torch.testing.assert_close(model(ids)[0], whole)


def test_the_probes_are_scored_on_each_languages_dev_rows(reproduce, backbone):
    scores, differences = reproduce(
        "reproduce_frozen_encoders", "probes", "--set", f"backbone={backbone}"
    )
    *languages, mean = map(float, scores["probe"])
    assert len(languages) == 3
    assert mean == pytest.approx(sum(languages) / 3, abs=0.001)
    assert mean > 0.6  # predicting every label gives 0.46
    assert differences["probe"][0] == "as published"


def test_the_future_work_is_compared_with_the_papers_own_way(reproduce, backbone):
    options = ["--set", f"backbone={backbone}", "head_width=16", "learning_rate=0.03"]
    [prior] = reproduce("future_work", "prior", *options)
    published, changed, difference = prior["fitted"]
    assert float(difference.split()[0]) == pytest.approx(
        float(changed) - float(published), abs=0.0016
    )
    [voids] = reproduce("future_work", "retrieval", *options)
    assert all(float(area) > 0.8 for area, _ in voids.values())


def test_the_default_recipe_is_scored_beside_tf_idf_and_on_an_unseen_language(reproduce, backbone):
    options = ["--set", f"backbone={backbone}", "folds=1", "head_width=16"]
    few, every = reproduce("against_tf_idf", "slices", "--languages", "eng", *options)
    assert few == every  # the language has under 300 rows
    assert all(float(score) > 0.9 for score in few["eng"][:2])
    [unseen] = reproduce("unseen_languages", "unseen", "--left-out", "hin", *options)
    assert float(unseen["hin"][0]) > 0.95


def test_a_file_is_given_many_labels_or_rare_ones():
    script = runpy.run_path(SCRIPTS / "against_tf_idf.py")
    labels = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 1, 1], *[[0, 0, 0]] * 200])
    file = script["File"](np.arange(len(labels)), labels, ["a", "b", "c"])
    wide, _ = script["_with_pairs"](file, file)
    assert wide.names[3:] == ["b with c", "a with b", "a with c"]
    assert wide.labels.sum(axis=0).tolist() == [2, 4, 3, 3, 2, 1]
    assert script["_thinned"](file).texts.tolist() == [0, 1, *range(4, 204)]


def test_explanations_are_measured_against_random_words(reproduce, model_dir):
    [falls] = reproduce("analyst_checks", "faithfulness", "--model", model_dir, "--posts", 10)
    top, other, _ = map(float, falls["score"])
    assert top > 0.9 > 0.6 > other


def test_the_simulation_finds_a_perfect_model_tighter_than_noise(reproduce, model_dir):
    options = "--run", model_dir, "--foreign", "eng", "hin", "--draws", 10, "--posts", 2000
    [table] = reproduce("simulate_rates", "coverage", *options)
    (_, perfect), _, (_, noise) = ((row[0], row[2].split()) for row in table.values())
    assert perfect[0] == "100.0%"
    assert float(perfect[1].strip("()")) < 0.6 < 0.95 < float(noise[1].strip("()")) < 1.15
    [table] = reproduce("simulate_rates", "width", *options)
    assert float(table["mean"][1]) < 0.6 < float(table["mean"][-1])
    [table] = reproduce("simulate_rates", "power", *options)
    assert table["20% to 40%"][-1] == "100%"
    [table] = reproduce("simulate_rates", "claims", *options)
    assert np.mean([float(row[-1][:-1]) for row in table.values()]) <= 10


def test_the_simulation_finds_false_claims_only_without_clusters(reproduce):
    [table] = reproduce("simulate_rates", "clusters", "--draws", 3)
    assert table["No difference, one post copied to 30% of a party"] == ["0.0%", "0.0%", "100.0%"]
    [table] = reproduce("simulate_rates", "weights", "--draws", 3)
    assert all(suited.startswith("100.0%") for suited, _ in table.values())


@pytest.mark.filterwarnings("ignore:The model was not trained")
def test_the_bias_check_counts_each_groups_flags_by_language(model_dir):
    model = load_model(model_dir)
    model.config.thresholds = {
        code: dict.fromkeys(model.config.labels, 0 if code == "hin" else 1.1)
        for code in model.config.language_rows
    }
    first = model.config.labels[0]
    model.config.thresholds["hin"][first] = 1.1
    header, *rows = runpy.run_path(SCRIPTS / "bias_check.py")["false_alarms"](model)
    assert header[2:] == ["eng", "deu", "spa", "hin", "zho", "all", f"all, {first} only"]
    assert {tuple(row[2:]) for row in rows} == {("0%", "0%", "0%", "100%", "0%", "20%", "0%")}


def test_encoders_are_compared_on_a_sample_of_each_languages_rows(reproduce, backbone, tmp_path):
    options = ["--rows", 40, "--set", f"backbone={backbone}", "folds=2", "head_width=8", "epochs=1"]
    [table] = reproduce("choose_encoders", "encoders", *options, "extra_layers=[1]")
    baseline, *_, same = table.values()
    assert float(baseline[0]) > 0.7
    assert same == ["+0.000 [+0.000, +0.000]"]
    assert len(Outcomes.load(next(tmp_path.glob("scores/*"))).keys) == 3 * 40


class Oracle:
    """Flags a text if `flags` says so."""

    config = SimpleNamespace(labels=["polarization"])

    def __init__(self, flags):
        self.flags = flags

    def predict(self, texts, _):
        flagged = [self.flags(text) for text in texts]
        return [
            {"labels": ["polarization"] * f, "scores": {"polarization": f}, "language": "eng"}
            for f in flagged
        ]


def test_the_mentions_check_tells_each_kind_apart():
    script = runpy.run_path(SCRIPTS / "mentions_check.py")
    posts = pd.read_csv(script["POSTS"])
    flagged = set(posts["text"][posts["kind"] != "mention"])
    _, whole, *_ = script["mention_scores"](Oracle(flagged.__contains__))
    assert whole == ["all", "0%", "100%", "100%", "100%", "1.00", "0.50", "0.50"]


def test_steadiness_counts_the_decisions_that_a_style_changes():
    changed_shares = runpy.run_path(SCRIPTS / "steadiness.py")["changed_shares"]
    grid = changed_shares(Oracle(lambda text: "vote" in text), ["vote", "a", "b", "c"])
    assert [row[1] for row in grid[1:]] == ["25.0%"] * 4 + ["0.0%"] * 3


def test_contrast_rows_have_polars_labels_and_nothing_of_the_check_set(tmp_path):
    script = runpy.run_path(SCRIPTS / "contrast_rows.py")
    for folder, (_, groups) in script["TOXIGEN"].items():
        (path := tmp_path / "toxigen/demonstrations" / folder).mkdir(parents=True)
        for name in (f"{kind}_{g}" for kind in ("hate", "neutral") for g in groups.split()):
            for suffix in "", "_sentences":
                (path / f"{name}{suffix}.txt").write_text(f"{name}\n\nOf the Kurds\n")
    for code in script["JIGSAW_LANGUAGES"]:
        rows = [
            ("am_hate_adj", "toxic", "x"),
            ("am_hate_adj", "nontoxic", "y"),
            ("name_adj", "toxic", "z"),
        ]
        rows = [dict(zip(["template", "toxicity", "phrase"], row, strict=True)) for row in rows]
        write_csv(tmp_path / f"jigsaw/sentence_templates/{code}_sentence_templates.csv", rows)
    for name, (source, path, _) in script["HATE_SETS"].items():
        rows = [
            ("vermin", 1, "train"),
            ("tea", 0, "train"),
            ("vile voters", 0, "train"),
            ("held", 1, "test"),
        ]
        rows = [
            {"text": f"{name} {text}", "label": label, "split": split}
            for text, label, split in rows
        ]
        write_csv(file := tmp_path / source / path, rows)
        file.write_bytes(file.read_bytes().replace(b"\r", b""))
    rows = script["contrast_rows"](tmp_path).set_index("text")
    labels = rows.iloc[:, 2:].fillna(-1)
    assert labels.loc["hate_muslim"].tolist() == [1, 0, 0, 1, 0, 0]
    assert labels.loc["neutral_muslim"].tolist() == [0] * 6
    assert labels.loc["x"].tolist() == labels.loc["gahd vermin"].tolist() == [1, *[-1] * 5]
    assert labels.loc["y"].tolist() == labels.loc["gahd tea"].tolist() == [0, *[-1] * 5]
    assert not {"z", "Of the Kurds", "gahd held", "dynahate vile voters"} & set(rows.index)
    credited = benchmarks_among(rows["id"].tolist(), labels.columns)
    assert credited == ["toxigen", "jigsaw", "dynahate", "gahd", "hatemoji"]

    check = pd.read_csv(SCRIPTS / "mentions/check.csv")
    written = pd.concat(script["written_rows"]())
    for column in "text", "group", "form":
        assert not set(check[column]) & set(written[column])


def test_romanised_copies_are_spelled_as_people_type_and_keep_their_rows_id():
    romanised_rows = runpy.run_path(SCRIPTS / "contrast_rows.py")["romanised_rows"]
    rows = pd.DataFrame({"text": ["हम घर पर रहते हैं।", "ok सड़क", "ok सड़क", "the road"]})
    rows = rows.assign(id=[*"abcd"], language=[*["hin"] * 3, "eng"], polarization=[0, 1, 1, 0])
    copies = romanised_rows(rows).sort_values("id")
    assert copies["text"].tolist() == ["ham ghar par rahte hain.", "ok sarak"]
    assert copies["id"].tolist() in (["a", "b"], ["a", "c"])


def test_the_teaching_simulation_learns_and_resumes(reproduce, backbone, tmp_path):
    options = "--backbone", backbone, "--tasks", "polar mixed political", "--seeds", 1, "--no-peer"
    [curves] = reproduce("simulate_teaching", "curves", *options)
    rate, alone, chosen, *_ = curves["mean"]
    assert 4 < float(rate.rstrip("%")) < 6 and float(alone) < float(chosen)
    [result] = (tmp_path / "results").iterdir()
    written = result.stat().st_mtime_ns
    assert reproduce("simulate_teaching", "curves", *options) == [curves]
    assert result.stat().st_mtime_ns == written and (tmp_path / "teaching.png").exists()


def test_a_teachers_folds_score_each_training_row_once_by_its_id(backbone, data, tmp_path):
    script = runpy.run_path(SCRIPTS / "train_teachers.py")
    small = {
        "backbone": backbone,
        "frozen_layers": 1,
        "layers": 2,
        "head_width": 16,
        "min_steps": 60,
    }
    small |= {"lora_rank": 2, "not_annotated": {}, "head_learning_rate": 0.01}
    recipe = script["planned_recipe"](SCRIPTS / "teachers/mpnet.yaml", small)
    halves = [script["held_out_scores"](recipe, fold, str(data), tmp_path) for fold in (0, 1)]
    scored = pd.concat(halves).set_index("id")
    train, dev = (pd.concat(map(pd.read_csv, data.glob(f"{s}/*.csv"))) for s in ("train", "dev"))
    expected = dict.fromkeys(train["id"], 1) | dict.fromkeys(dev["id"], 2)
    assert scored.index.value_counts().to_dict() == expected
    assert np.corrcoef(scored.loc[train["id"], "political"], train["political"])[0, 1] > 0.9


def test_the_blend_of_teachers_is_better_than_each():
    blended = runpy.run_path(SCRIPTS / "blend_teachers.py")["blended"]
    generator, numbers = np.random.default_rng(0), np.arange(2000)
    truth = generator.integers(2, size=(2000, 1), dtype="int8")
    members = {name: expit(2 * truth - 1 + generator.normal(size=truth.shape)) for name in "ab"}
    languages = np.resize(["eng", "hin"], 2000)
    rows = Outcomes(["x"], languages, numbers, numbers % 5, truth, truth * 1.0, truth == 1)
    # The best possible accuracies are Φ(1) and Φ(√2).
    for chosen, best in ({"a": members["a"]}, 0.841), (members, 0.921):
        assert (blended(chosen, rows).decisions == truth).mean() == pytest.approx(best, abs=0.02)
