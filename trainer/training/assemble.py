"""Joining a run's finished fits into one model, and fitting its decision rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modeling_polar import PolarConfig, PolarModel
from modeling_polar.encoders import describe_encoder

from ..data.checked_file import text_keys
from ..data.folds import EXTRA
from ..data.glossary import polar_glossary
from ..data.label_rules import label_rules
from ..data.languages import aliases
from ..data.rare_labels import class_weights, unsupported_pairs
from ..metrics.member_scores import MemberScores
from ..metrics.outcomes import Outcomes
from ..metrics.rule import RuleSettings, apply_rule, cross_fitted, fit_rule, threshold_fields
from .members.fit import Fit, HeadPart, Run
from .summary import held_out_outcomes

# A passage is as long as a typical training text, and has room for a sentence or two.
LEAST_PASSAGE_TOKENS = 32


def assemble(fits: Sequence[Fit], trained: np.ndarray, context: Run) -> tuple[PolarModel, Outcomes]:
    """The model, and its decisions on the rows that were held out.

    `trained` [languages + 1, members] says which members trained on which languages.
    """
    recipe, data, by_fit = context.recipe, context.data, [(fit, fit.parts()) for fit in fits]
    refitted = {fit.name for fit in fits if fit.is_refit}
    folds = [(fit, listed) for fit, listed in by_fit if not fit.is_refit]
    parts = [p for fit, listed in by_fit if fit.is_refit == (fit.name in refitted) for p in listed]
    config = _config(parts, context)
    config.loss = fits[0].member.loss_settings(class_weights(data.labels[data.eligible]))

    head_scores = [(len(listed), fit.folder.scores()) for fit, listed in folds]
    of_folds = _config([part for _, listed in folds for part in listed], context)
    scores = MemberScores.gather(of_folds, head_scores, data)
    earlier = _earlier_rule(context.start.saved, config)
    settings = RuleSettings(
        recipe.weights, recipe.thresholds, tuple(recipe.both_classes), trained, earlier
    )
    # A lone member's own thresholds are for the file of posts, whose error rates its rows lack.
    own = head_scores[0][1] if len(fits) == 1 and recipe.thresholds == "out_of_fold" else {}
    if "thresholds" in own:
        table = np.tile(own["thresholds"], (len(config.language_rows), 1))
        config.thresholds, config.implies = threshold_fields(config, table), {}
        out_of_fold = scores.with_language[0], own["decisions"]
    else:
        config = fit_rule(config, scores, settings)
        out_of_fold = cross_fitted(config, scores, settings)
    final = apply_rule(config, scores)
    outcomes = held_out_outcomes(data, scores.scored, out_of_fold, final, recipe.uses_dev)
    keys, is_extra = text_keys(data.given_texts), data.folds == EXTRA
    outcomes = replace(outcomes, text_keys=keys[~is_extra], extra_text_keys=keys[is_extra])
    config.confusion = {} if "thresholds" in own else outcomes.out_of_fold().confusion()
    heads = [part.head for part in parts]
    model = PolarModel.from_parts(config, _encoders(parts), heads, *context.start.tokenizers)
    return model.cpu().eval(), outcomes


def _encoders(parts: list[HeadPart]) -> list[Any]:
    return list({part.encoder: None for part in parts if part.encoder is not None})


def _config(parts: list[HeadPart], context: Run) -> PolarConfig:
    recipe, data, saved = context.recipe, context.data, context.start.saved
    encoders, training = _encoders(parts), data.folds >= 0
    passage_tokens = max(LEAST_PASSAGE_TOKENS, int(np.median(data.lengths[training])))
    glossary = polar_glossary(data.label_names) | (saved.config.glossary if saved else {})
    for name, description, _ in context.lesson.labels if context.lesson else ():
        glossary |= {name: {"definition": description}} if description else {}
    config = PolarConfig(
        labels=data.label_names,
        glossary={label: glossary[label] for label in data.label_names if label in glossary},
        languages=data.languages,
        language_aliases=aliases(data.languages),
        normalize=list(recipe.normalize),
        max_tokens=context.start.max_tokens,
        passage_tokens=passage_tokens,
        encoders=[{"config": describe_encoder(encoder)} for encoder in encoders],
        heads=[
            entry if encoder is None else entry | {"encoder": encoders.index(encoder)}
            for entry, _, encoder in parts
        ],
        combine=recipe.combine,
        single_label=recipe.single_label,
        recipe=recipe.model_dump(),
    )
    config.implies = label_rules(recipe, data, saved.config.implies if saved else {})
    config.unsupported = unsupported_pairs(
        config, data.labels[training], data.language_ids[training], saved.config if saved else None
    )
    return config


def _earlier_rule(saved: PolarModel | None, config: PolarConfig) -> PolarConfig | None:
    """The saved model's config, if its weights and thresholds still suit this run's scores."""
    if saved is None:
        return None
    earlier = saved.config
    is_same = (earlier.labels, earlier.combine) == (config.labels, config.combine)
    return earlier if is_same and (not earlier.blend or earlier.members == config.members) else None
