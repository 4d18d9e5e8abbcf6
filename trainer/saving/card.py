"""The documents of a saved model: its card, its scores and its data's credit."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from textwrap import indent
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import StrictUndefined, Template
from langcodes import standardize_tag, tag_is_valid

from modeling_polar import PolarConfig
from modeling_polar.conventions import NO_LANGUAGE
from modeling_polar.encoders import hub_id, without_paths
from modeling_polar.hub import CARD, NOTICE, SUMMARY
from modeling_polar.inference import label_scores

from ..data import licences
from ..data.downloads import PUBLISHERS
from ..data.languages import STANDS_FOR
from ..metrics.f1 import WEAK_F1
from ..metrics.score_tables import markdown, markdown_text, score_grid, transposed
from ..recipes.schema import Recipe
from ..runtime.files import cards_folder
from ..runtime.terminal import quoted
from .example_texts import examples_for
from .student import Classifier, Student

SCORED_ON = {
    "out_of_fold": "F1 on the training rows, each scored by the part of the model that did not "
    "learn from it. The model's `training.json` also has precision and recall.",
    "chosen": "F1 on the training rows, each scored by a fit that did not learn from it. They were "
    "chosen for being hard to tell, so this is not the F1 on ordinary posts.",
    "calibration": "F1 on the rows that its thresholds were refitted to, cross-validated.",
    "validation": "F1 on the trainer's `eval_dataset`, with thresholds cross-validated within it. "
    "If those rows also chose a checkpoint or a setting, it is optimistic.",
    "test": "F1 on the test set, which chose nothing about the model.",
    "agreement": "F1 against the teacher's decisions, not against true labels, on texts that the "
    "student did not learn from.",
}

Report = Mapping[str, Any]


def documents(
    model: Classifier, summary: Mapping[str, Any] | None = None, title: str | None = None
) -> dict[str, str]:
    """By file name. `summary` is what the run found out."""
    summary = summary or {}
    split = next((name for name in SCORED_ON if name in summary), "out_of_fold")
    arguments, report = summary.get("training_arguments"), summary.get(split)
    split = "chosen" if summary.get("rows", {}).get("chosen") else split
    texts = {
        CARD: model_card(model, report, split, title, arguments=arguments),
        SUMMARY: json.dumps(summary, indent=2) if summary else "",
        NOTICE: licences.notice(model.config.trained_on),
    }
    return {name: text.rstrip() + "\n" for name, text in texts.items() if text}


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("polar-lda", "torch", "transformers", "tokenizers")}


def model_card(
    model: Classifier,
    report: Report | None,
    split: str,
    title: str | None = None,
    about: str = "",
    more: str = "",
    arguments: Mapping[str, Any] | None = None,
) -> str:
    """`report` is the model's scores on one of the splits of `SCORED_ON`.

    `about` and `more` are Markdown, for the top of the card and for after its scores.
    `arguments` are those of the `PolarTrainer` that trained it, if no recipe did.
    """
    config, is_student = model.config, isinstance(model, Student)
    kind = "single-label" if config.single_label else "multi-label"
    title = title or f"A {kind} text classifier"
    scored = [code for code in (report or {}).get("languages", ()) if code != NO_LANGUAGE]
    languages, encoders = config.languages or scored, _hub_encoders(config)
    tags = _language_tags(languages)
    example = "eng" if "eng" in tags else next(iter(tags), None)
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["polar-lda", kind],
        license=licences.licence(config.trained_on),
        language=list(dict.fromkeys(tags.values())) or None,
        base_model=encoders if len(encoders) > 1 else next(iter(encoders), None),
        model_name=title,
        # The Hub would show agreement with a teacher as if it were accuracy.
        eval_results=_results(config, report, split) if report and split != "agreement" else None,
        widget=widget(model, [text for text, _ in examples_for(config.labels)]),
    )
    template = Template(
        (cards_folder() / "template.md").read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    text = template.render(
        title=markdown_text(title),
        single_label=config.single_label,
        trainer=arguments and _trainer_block(config, arguments),
        about=about,
        more=more,
        encoder=markdown_text(" and ".join(encoders)),
        is_student=is_student,
        has_support_vectors=any(head["settings"].get("type") == "kernel" for head in config.heads),
        has_ngrams=any("encoder" not in head for head in config.heads),
        masks_ngrams=config.masks_ngrams,
        max_tokens=config.max_tokens,
        requirements=" ".join(map(quoted, config.requirements)),
        language_argument=f", language={json.dumps(example)}" if tags else "",
        labels=markdown_text(", ".join(config.labels)),
        languages=markdown_text(", ".join(languages)),
        scored_on=SCORED_ON[split],
        scores=report and _score_table(report),
        weak_f1=WEAK_F1,
        weak=report and _pair_table(_weak_pairs(report, config.unsupported)),
        unsupported=_pair_table(config.unsupported),
        recipe=config.recipe and _recipe_block(config.recipe, is_student),
        notice=licences.notice(config.trained_on),
    )
    return f"---\n{metadata.to_yaml()}\n---\n\n{text}"


def widget(model: Classifier, texts: Sequence[str]) -> list[dict[str, Any]]:
    """The Hub runs no custom code, so it shows these stored outputs."""
    return [
        {
            "text": text,
            "output": [s | {"score": round(s["score"], 4)} for s in label_scores(result)],
        }
        for text, result in zip(texts, model.predict(texts), strict=True)
    ]


def with_widget(card: str, model: Classifier, texts: Sequence[str]) -> str:
    parsed = ModelCard(card)
    parsed.data["widget"] = widget(model, texts)
    return str(parsed)


def _results(config: PolarConfig, report: Report, split: str) -> list[EvalResult]:
    scores = [(None, "macro-F1", report["macro_f1"])]
    for code, language in report["languages"].items():
        scores.append((code, "macro-F1", language["macro_f1"]))
        scores += [
            (code, f"F1 of {name}", label["f1"]) for name, label in language["labels"].items()
        ]
    data = "-and-".join(name for name in config.trained_on if name in PUBLISHERS) or "own-data"
    return [
        EvalResult(
            task_type="text-classification",
            dataset_type=data,
            dataset_name=data,
            dataset_config=code,
            dataset_split=split,
            metric_type="f1",
            metric_name=name,
            metric_value=round(float(value), 4),
        )
        for code, name, value in scores
    ]


def _score_table(report: Report) -> str:
    grid = score_grid(report)
    table = markdown(transposed(grid) if len(grid[0]) - 2 > len(report["languages"]) else grid)
    accuracy = f" The accuracy is **{report['accuracy']:.3f}**." if "accuracy" in report else ""
    mean = f"The mean over labels and then languages is **{report['macro_f1']:.3f}**."
    return f"{table}\n{mean}{accuracy}\n"


def _weak_pairs(report: Report, unsupported: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {
        code: [
            name
            for name, label in language["labels"].items()
            if label["f1"] < WEAK_F1 and name not in unsupported.get(code, ())
        ]
        for code, language in report["languages"].items()
    }


def _pair_table(pairs: Mapping[str, list[str]]) -> str:
    rows = [[code, ", ".join(labels)] for code, labels in pairs.items() if labels]
    return markdown([["language", "labels"], *rows]) if rows else ""


def _recipe_block(recipe: dict[str, Any], is_student: bool) -> str:
    shown = recipe if is_student else Recipe(**recipe).changed_settings()
    return _yaml_block(without_paths(shown))


def _trainer_block(config: PolarConfig, arguments: Mapping[str, Any]) -> str:
    head = {key: value for key, value in config.heads[0]["settings"].items() if key != "upper"}
    loss = {key: value for key, value in config.loss.items() if key != "class_weights"}
    return _yaml_block({"head": head, "loss": loss, **arguments})


def _yaml_block(settings: Mapping[str, Any]) -> str:
    """An indented block, which nothing in a user's prompt or label can end."""
    return indent(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).rstrip(), "    ")


def _hub_encoders(config: PolarConfig) -> list[str]:
    ids = [encoder.get("id") for encoder in config.encoders]
    if recipe := config.recipe:
        members = [m for m in recipe.get("members", {}).values() if not m.get("lexical")] or [{}]
        ids = [hub_id(member.get("backbone") or recipe["backbone"]) for member in members]
    return [*dict.fromkeys(id_.partition("@")[0] for id_ in ids if id_)]


def _language_tags(languages: Sequence[str]) -> dict[str, str]:
    """The Hub refuses a card whose `language` is not an ISO 639 code."""
    meant = {code: STANDS_FOR.get(code, code) for code in languages}
    return {
        code: standardize_tag(tag, macro=True).partition("-")[0]
        for code, tag in meant.items()
        if re.fullmatch("[a-z]{2,3}", tag) and tag_is_valid(tag)
    }
