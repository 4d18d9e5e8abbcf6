"""Telling which language a text is in, with py3langid."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from .conventions import NO_LANGUAGE, POOLED
from .errors import PolarError
from .normalization import normalize

if TYPE_CHECKING:
    from .configuration_polar import PolarConfig

READ_CHARACTERS = 1000
# A language that the model was trained on is taken to be this many times as likely as another.
PRIOR_ODDS = 8
# Its share of the best few guesses must reach this.
LEAST_SHARE = 0.35
# Another language is only named, and a wrong name helps nobody, so it must reach this.
LEAST_SHARE_OF_OTHER = 0.9
GUESSES = 8
NOT_LANGUAGE = re.compile(r"https?://\S+|[@#]\w+|\b(?:URL|USER|RT)\b")
VARIETY_OF = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh"}
# The library knows Punjabi in Gurmukhi only, and takes it for Urdu in Arabic letters.
PUNJABI_WORDS = {
    "دا",
    "دی",
    "دے",
    "نوں",
    "توں",
    "وچ",
    "تے",
    "اے",
    "نیں",
    "نال",
    "وی",
    "تسی",
    "گل",
    "سی",
}
URDU_WORDS = {"کا", "کی", "کے", "کو", "سے", "میں", "اور", "ہے", "ہیں", "ساتھ", "بھی", "وہ", "یہ"}
# Nor does it know Hindi or Urdu in Latin letters. They are typed alike, so both count as Hindi.
# A model that has settings for both uses its pooled ones, lest either's base rate decide.
ROMANISED = "hi-Latn"
ROMANISED_WORDS = re.compile(
    r"\b(?:hain?|nahin?|aur|kya|yeh|woh|hum|aap|bhi|koi|kuch|sab|kar|kar[nt][aei]|rah[aei]|hot[aei]"
    r"|gay[ae]|liye|wal[ae]|b[ao]h[aou]t|apn[aei]|[iu]nko|[iu]nhe|mujhe|hoon|ky[ou]n|lekin|logon"
    r"|chahiye|yaar|sirf|saath)\b"
)
# These are common in other languages too, so they only confirm one of those above.
ROMANISED_PARTICLES = re.compile(r"\b(?:k[aeio]|mein|toh)\b")


def detect_language(config: "PolarConfig", text: str) -> str:
    """The model's code for the text's language, or py3langid's for another, or `und` if unsure."""
    if not config.languages:
        return NO_LANGUAGE
    text = NOT_LANGUAGE.sub(" ", normalize(text[:READ_CHARACTERS], config.normalize))
    is_romanised, odds = _is_romanised(text), dict[str, float]()
    if is_romanised and POOLED not in (config.language_id("hi"), config.language_id("ur")):
        return ROMANISED
    for code, chance in [("hi", 1.0)] if is_romanised else _identifier().rank(text)[:GUESSES]:
        ids = (config.language_id(candidate) for candidate in _candidates(code, text))
        known = next((config.languages[id_] for id_ in ids if id_ != POOLED), None)
        key, weight = (code, 1) if known is None else (known, PRIOR_ODDS)
        odds[key] = odds.get(key, 0) + weight * chance
    best = max(odds, key=odds.__getitem__)
    least = LEAST_SHARE if best in config.languages else LEAST_SHARE_OF_OTHER
    is_sure = odds[best] >= least * sum(odds.values()) and any(map(str.isalpha, text))
    return best if is_sure else NO_LANGUAGE


def detected_language_id(config: "PolarConfig", text: str) -> int:
    code = detect_language(config, text)
    return POOLED if code == ROMANISED else config.language_id(code)


def _is_romanised(text: str) -> bool:
    words = set(ROMANISED_WORDS.findall(lower := text.lower()))
    return bool(words) and len(words.union(ROMANISED_PARTICLES.findall(lower))) > 1


def _candidates(code: str, text: str) -> list[str]:
    """What the library's code may stand for, the likeliest first."""
    if code == "ur":
        words = re.findall(r"\w+", text)
        if sum(w in PUNJABI_WORDS for w in words) >= max(1, sum(w in URDU_WORDS for w in words)):
            return ["pa", "ur"]
    return [code, VARIETY_OF.get(code, code)]


@cache
def _identifier() -> Any:
    try:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier
    except ImportError:
        raise PolarError(
            "Identifying languages needs py3langid.\nRun: pip install 'py3langid>=0.4'"
        ) from None
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
