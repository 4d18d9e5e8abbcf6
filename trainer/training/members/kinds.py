"""The kinds of member, by a recipe's `head`.

A new kind is one module with a subclass of `Fit`, and one line of `MEMBER_KINDS`. If no head in
`modeling_polar.ensemble.HEADS` can hold its result, it needs one there too.
"""

from pkgutil import resolve_name
from typing import get_args

from modeling_polar.conventions import PolarError

from ...recipes.schema import MemberSettings, Probe
from .fit import Fit

# Each is a module of this folder and a class in it.
MEMBER_KINDS = {
    "label_network": "neural:NeuralFit",
    "linear": "neural:NeuralFit",
    **dict.fromkeys(get_args(Probe), "probe:ProbeFit"),
    "lexical": "lexical:LexicalFit",
    "taught": "taught:TaughtFit",
}


def kind_of(member: MemberSettings) -> type[Fit]:
    if member.kind not in MEMBER_KINDS:
        raise PolarError(
            f"The recipe's head cannot be {member.head!r}.\nChoose from: {', '.join(MEMBER_KINDS)}"
        )
    return resolve_name(f"{__package__}.{MEMBER_KINDS[member.kind]}")
