"""Every figure of the report on some posts, as plain values for its page and for JSON."""

import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from modeling_polar import PolarConfig
from modeling_polar.conventions import NO_LANGUAGE, name_key

from ..data.checked_file import CHANCE
from ..data.columns import column_named
from ..data.glossary import WHETHER, glossary_entry
from ..data.languages import language_name
from ..data.licences import notice
from ..labelling.breakdowns import Question, rate_figures, read_traits
from ..labelling.checked_rows import CheckedRows
from ..labelling.label_rates import Count, Figures, LabelRates
from ..labelling.phrases import distinctive_phrases
from ..labelling.post_scores import LANGUAGE, PostScores, named_groups, score_posts
from ..labelling.posts import Posts
from ..labelling.sample_doubts import doubts
from ..labelling.subset import narrowed, within_reach
from ..metrics.f1 import WEAK_F1
from ..runtime.fingerprint import fingerprint
from ..scoring.added_columns import TEXT_LANGUAGE
from ..scoring.loader import LazyModel
from .posts_accuracy import accuracy, known_answers, may_be_trained_on
from .posts_methods import methods, scope
from .posts_quotes import Quotes
from .posts_summary import summary

logger = logging.getLogger(__name__)

# The checked labels and the most frequent ones are broken down. More would not be read.
MAX_LABELS = 16
LANGUAGE_GROUPS = LANGUAGE, "pred_language", TEXT_LANGUAGE


def report_figures(
    posts: Posts, model: LazyModel, checked: CheckedRows, asked: Question, examples: int = 3
) -> Figures:
    """`docs/commands.md` lists them."""
    within, where = within_reach(posts, checked, asked.where)
    posts, checked = narrowed(posts, checked, within)
    (groups, by_language), config = named_groups(posts, asked.by), model.config
    traits = read_traits(posts, asked, groups)
    scored = score_posts(posts, model)
    scores, language_names = scored.scores, scored.language_names()
    groups |= {LANGUAGE: language_names} if by_language else {}
    languages = [n for n in groups if column_named(posts.table, n) == posts.file.language_column]
    traits = replace(traits, groups=groups, languages=[*languages, *LANGUAGE_GROUPS])

    entries = {label: glossary_entry(config, label) for label in [*scores, *checked.values]}
    counts = {label: Count(scored.flags[label], ~np.isnan(scores[label])) for label in scores}
    rates = {}
    for label, entry in entries.items():
        estimate = checked.estimator(label, scores, len(posts))
        rates[label] = LabelRates(counts.get(label), estimate, entry["question"] == WHETHER)
    ranked = sorted(rates, key=lambda label: _rank(rates[label]))[:MAX_LABELS]
    shown = [label for label in rates if label in ranked]
    # Beside true rates, differences in the flags of other labels would be read as true too.
    broken_down = {
        label: rates[label] for label in shown if rates[label].estimate or not checked.values
    }
    figures = rate_figures(rates, traits, broken_down)

    answers, quotes = known_answers(posts, scored, checked), Quotes(posts, model, scored, examples)
    flags, voices = {n: scored.flags[n] for n in shown if n in scores}, traits.clusters.voices()
    quoted = quotes.examples([*flags])
    phrases = distinctive_phrases(posts.texts(), language_names, voices, flags, examples > 0)
    tops = {label: traits.clusters.concentration(flags[label], traits.weights) for label in flags}
    for label, entry in entries.items():
        entry["definition"] = checked.definitions.get(name_key(label)) or entry["definition"]
        figures["labels"][label] |= entry | {
            "shown": label in shown,
            "accuracy": accuracy(answers.get(label), scored, label),
            "agreement": checked.agreement(label),
            "concentration": tops.get(label),
            "phrases": phrases.get(label, []),
            "examples": quoted.get(label, []),
        }

    notes = doubts(checked, scores, groups) + may_be_trained_on(posts, model, bool(answers))
    if column_named(posts.table, CHANCE) is not None:
        notes.append(
            "These posts are a sample with unequal chances, so their shares are not those of the "
            "file that it was drawn from. Report on that file, with this one as --checked."
        )
    for note in notes:
        logger.warning(note)
    answered = {row for label in checked.values for row in checked.answers(label).rows.tolist()}
    figures |= {
        "posts": len(posts),
        "checked": len(answered),
        "unequal_chances": len({chance.value for chance in checked.chances}) > 1,
        "where": where,
        "weight": asked.weight,
        "blank": posts.file.count - len(posts),
        "model": model.name,
        "model_fingerprint": fingerprint(model.fields)[:8] if model.fields else None,
        "has_own_labels": bool(answers.keys() - checked.values.keys()),
        "weak": _weak_pairs(scored, config),
        "pooled": int((scored.languages == NO_LANGUAGE).sum()) if config.languages else 0,
        "errors": quotes.worst_errors(answers),
        "notes": checked.notes + scored.notes + notes,
        "notice": notice(config.trained_on),
    }
    return figures | {
        "summary": summary(figures),
        "scope": scope(figures),
        "methods": methods(figures),
        "next_command": None,
    }


def _rank(rates: LabelRates) -> tuple[bool, int]:
    return rates.estimate is None, -int(rates.flagged.values.sum()) if rates.flagged else 0


def _weak_pairs(scored: PostScores, config: PolarConfig) -> list[dict[str, Any]]:
    """For each language: its unsupported labels, and those that were weak on held-out rows."""
    found = []
    for code, count in Counter(scored.languages.tolist()).most_common():
        unsupported = config.unsupported.get(code, [])
        weak = [
            name
            for name, (hits, false_alarms, misses, _) in config.confusion.get(code, {}).items()
            if 2 * hits < WEAK_F1 * (2 * hits + false_alarms + misses) and name not in unsupported
        ]
        if unsupported or weak:
            language = language_name(code)
            found.append(
                {"language": language, "posts": count, "unsupported": unsupported, "weak": weak}
            )
    return found
