"""What a model owes to the public data that it learned from."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from modeling_polar.conventions import name_key

from .benchmarks import EMOTIONS, SUBTASKS


class Credit(NamedTuple):
    """`ids` matches the benchmark's own row ids, by which it is known under any file name."""

    ids: str
    notice: str
    labels: Collection[str] = SUBTASKS[1]
    # The one that a model's weights take on, if any.
    licence: str | None = None


# The stricter licence comes first.
CREDITS = {
    "polar": Credit(
        r"[a-z]{3}_[0-9a-f]{32}",
        "The weights are for non-commercial use only, under CC BY-NC-SA 4.0, as is the POLAR "
        "benchmark that they learned from (SemEval-2026 Task 9; Naseem et al., arXiv:2505.20624). "
        "Its organisers' annotators labelled it, and its Polish texts are from BAN-PL.",
        [label for labels in SUBTASKS.values() for label in labels],
        "cc-by-nc-sa-4.0",
    ),
    "brighter": Credit(
        r"[a-z]{3,4}_(train|dev|test)_track_[abc]_\d+",
        "The weights learned from BRIGHTER and EthioEmo (SemEval-2025 Task 11; Muhammad et al., "
        "arXiv:2502.11926; Belay et al., COLING 2025), as labelled by their annotators. That data "
        "is under CC BY 4.0, and the competition allows its use for research only.",
        EMOTIONS,
        "cc-by-4.0",
    ),
    "toxigen": Credit(
        r"toxigen_\d+",
        "The weights learned from ToxiGen's demonstration sentences (Hartvigsen et al., ACL 2022), "
        "collected by its authors and later contributors. They are under CDLA-Permissive 2.0, and "
        "are meant for research.",
    ),
    "jigsaw": Credit(
        r"jigsaw_\d+",
        "The weights learned from the sentence templates of Jigsaw's Conversation AI team "
        "(github.com/conversationai/unintended-ml-bias-analysis), which are under CC BY 4.0.",
    ),
    "dynahate": Credit(
        r"dynahate_\d+",
        "The weights learned from Dynahate (Vidgen et al., ACL 2021), which its annotators wrote "
        "and labelled, as prepared by Röttger et al. (EMNLP 2022). Its repository has no licence "
        "file, and its first author has stated there that the licence is MIT.",
    ),
    "gahd": Credit(
        r"gahd_\d+",
        "The weights learned from GAHD (Goldzycher et al., NAACL 2024), as labelled by its "
        "annotators. It is under CC BY 4.0.",
    ),
    "hatemoji": Credit(
        r"hatemoji_\d+",
        "The weights learned from HatemojiBuild (Kirk et al., NAACL 2022), which its annotators "
        "wrote and labelled. It is under CC BY 4.0.",
    ),
}


def benchmarks_among(ids: Sequence[str], labels: Iterable[str]) -> list[str]:
    keys = set(map(name_key, labels))
    return [
        name
        for name, credit in CREDITS.items()
        if keys.intersection(credit.labels) and any(map(re.compile(credit.ids).fullmatch, ids))
    ]


def licence(benchmarks: Collection[str]) -> str | None:
    return next((credit.licence for name, credit in CREDITS.items() if name in benchmarks), None)


def notice(benchmarks: Collection[str]) -> str:
    return "\n\n".join(credit.notice for name, credit in CREDITS.items() if name in benchmarks)
