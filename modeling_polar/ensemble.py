"""From heads to members, and from members to one score: a mean, a vote or a learned blend."""

import numpy as np
import torch
from torch import Tensor

from .configuration_polar import PolarConfig

# Past this logit, a probability in fp32 has too few digits left to be turned back into it.
MAX_LOGIT = 10.0


class Ensemble:
    """Says where the heads' logits go. Side by side, they make one column for each head and label.

    A member's probability for a label is the mean over its heads that have the label and the
    text's language. If none has the language, it is the mean over all that have the label.
    """

    def __init__(self, config: PolarConfig) -> None:
        self.config = config
        members, labels = config.members, config.labels
        slots: list[int] = []
        speaks, self.columns = [], []
        for head in config.heads:
            own = [labels.index(label) for label in head.get("labels", labels)]
            self.columns.append(slice(len(slots), len(slots) + len(own)))
            slots += [members.index(head["member"]) * len(labels) + label for label in own]
            languages = head.get("languages", config.language_rows)
            speaks += [np.isin(config.language_rows, languages)] * len(own)
        self.slots = np.array(slots, int)
        spoken = np.array(speaks, float).reshape(len(slots), len(config.language_rows))
        used = np.where(self._slot_totals(spoken) > 0, spoken, 1)
        # [languages + 1, columns]
        self.shares = (used / self._slot_totals(used)).T.astype("float32")

    def languages_of(self, head: int) -> np.ndarray:
        """Which of the [languages + 1] need this head."""
        return self.shares[:, self.columns[head]].any(axis=1)

    def combine(self, logits: Tensor, language_ids: Tensor) -> Tensor:
        """[texts, columns], [texts] → the model's logits [texts, labels]."""
        config = self.config
        if len(config.heads) == 1 and config.combine == "mean":
            return logits
        shares = logits.new_tensor(self.shares)[language_ids]
        slots = torch.as_tensor(self.slots, device=logits.device)
        # The chances of yes and of no are kept apart, since 1 - p loses a small one's digits.
        chances = torch.stack([logits, -logits]).sigmoid() * shares
        members = logits.new_zeros(2, logits.shape[0], len(config.members) * len(config.labels))
        members = members.index_add(2, slots, chances).unflatten(2, (len(config.members), -1))
        tiny = torch.finfo(logits.dtype).tiny
        if config.combine == "blend":
            yes, no = members.clamp(min=tiny).log()
            inputs = blend_inputs(yes - no, slots.new_tensor(config.blend_reads))
            return (inputs * logits.new_tensor(config.blend)[language_ids]).sum(-1)
        if config.combine == "vote":
            members = votes(members)
        weights = logits.new_tensor(config.weight_table())[language_ids]
        yes, no = weighted_mean(members, weights).clamp(min=tiny).log()
        return yes - no

    def _slot_totals(self, values: np.ndarray) -> np.ndarray:
        """For each column, the sum of `values` over the columns of its member and label."""
        totals = np.zeros((self.slots.max(initial=0) + 1, values.shape[1]))
        np.add.at(totals, self.slots, values)
        return totals[self.slots]


def blend_inputs(logits: Tensor, reads: Tensor) -> Tensor:
    """[texts, members, labels], [outputs, 1 + others] → [texts, outputs, members + others + 1].

    A row of `reads` names a label and then some others. Its inputs are each member's logit for that
    label, the members' mean logit for each of the others, and 1 for the intercept.
    """
    logits = logits.clamp(-MAX_LOGIT, MAX_LOGIT)
    own, others = logits[..., reads[:, 0]].transpose(1, 2), logits.mean(1)[:, reads[:, 1:]]
    return torch.cat([own, others, torch.ones_like(own[..., :1])], dim=-1)


def weighted_mean(members: Tensor, weights: Tensor) -> Tensor:
    """POLAR-LDA's equation 5, on [2, texts, members, labels] and [texts, members]."""
    return (members * weights[..., None]).sum(-2)


def votes(members: Tensor) -> Tensor:
    """The emotion paper's equation 7: each member's chances of yes and no become 1 and 0.

    Their weighted mean is then the share of the weight that says yes. It is above a half exactly
    when the sum s of equation 9 is above 0.
    """
    yes = members[0] >= members[1]
    return torch.stack([yes, ~yes]).to(members.dtype)
