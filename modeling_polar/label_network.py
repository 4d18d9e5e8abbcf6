"""POLAR-LDA's label correlation network: attention over tokens, then over a graph of labels."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, gelu, leaky_relu, linear

from .heads import Head
from .token_match import TokenMatch

GRAPH_HEADS = 4


class LabelAttention(nn.Module):
    """Equation 2: each label's embedding attends over all tokens."""

    def __init__(self, state_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(state_width, width, bias=False)
        self.key = nn.Linear(state_width, width, bias=False)
        self.value = nn.Linear(state_width, width, bias=False)

    def forward(
        self,
        embeddings: Tensor,
        states: Tensor,
        attention_mask: Tensor,
        mean: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
    ) -> Tensor:
        """[labels, state], [texts, tokens, state], [texts, tokens] → [texts, labels, width].

        The key matrix goes into the queries and the value matrix comes after pooling. The numbers
        are the paper's, at a cost per token of labels × width instead of width². In the same
        way it attends over `(states - mean) * scale` without computing that for each token.
        """
        label_queries = self.query(embeddings) @ self.key.weight / math.sqrt(self.key.out_features)
        # Until the mean is off, a few large dimensions would use up all of bf16's digits.
        with torch.autocast(states.device.type, enabled=False):
            logits = (states @ (label_queries * scale).to(states.dtype).T).transpose(1, 2)
            logits = logits.masked_fill(attention_mask[:, None] == 0, torch.finfo(logits.dtype).min)
            pooled = (logits.softmax(-1) @ states - mean) * scale
        return self.value(pooled)


class ConcatLinear(nn.Linear):
    """A linear layer on [embedding; context], with the embeddings' part computed once a batch."""

    def forward(self, embeddings: Tensor, contexts: Tensor) -> Tensor:  # type: ignore[override]
        """[labels, state], [texts, labels, width] → [texts, labels, out]."""
        left, right = self.weight.split([embeddings.size(-1), contexts.size(-1)], dim=1)
        return linear(embeddings, left, self.bias) + linear(contexts, right)


class GraphAttention(nn.Module):
    """A graph attention layer (Veličković et al., 2018) over a directed graph of labels."""

    def __init__(self, node_width: int, width: int, heads: int, weighted: bool) -> None:
        super().__init__()
        self.weighted = weighted
        self.project = ConcatLinear(node_width, width, bias=False)
        self.source = nn.Parameter(torch.empty(heads, width // heads))
        self.target = nn.Parameter(torch.empty(heads, width // heads))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.source)
        nn.init.xavier_uniform_(self.target)

    def forward(self, embeddings: Tensor, contexts: Tensor, adjacency: Tensor) -> Tensor:
        """Refined embeddings [texts, labels, width].

        `adjacency[text, i, j]` is the edge i → j, along which label j gathers from label i. An edge
        of 0 is masked. If the layer is weighted, any other adds its log to the attention logit.
        """
        nodes = self.project(embeddings, contexts).unflatten(-1, self.source.shape).transpose(1, 2)
        as_source = (nodes * self.source[:, None]).sum(-1)
        as_target = (nodes * self.target[:, None]).sum(-1)
        edges = adjacency if self.weighted else (adjacency > 0).to(adjacency.dtype)
        logits = leaky_relu(as_target[..., None] + as_source[..., None, :], 0.2)
        logits = logits + edges.log().transpose(1, 2)[:, None]  # [texts, heads, targets, sources]
        return elu(logits.softmax(-1) @ nodes).transpose(1, 2).flatten(2)


class LabelNetwork(Head):
    """The label correlation network of POLAR-LDA.

    `graph` says how the adjacency enters the graph attention: `"weighted"`, `"mask"`, or `"none"`,
    which leaves that stage out. `width` defaults to the encoder's, as in the paper. The paper
    scores every label with one vector; `output="per_label"` gives each its own. `token_match` adds
    a `TokenMatch`, which the paper does not have.
    """

    adjacency: Tensor

    def __init__(
        self,
        labels: int,
        language_rows: int,
        state_width: int,
        width: int | None = None,
        graph: str = "weighted",
        graph_heads: int = GRAPH_HEADS,
        output: str = "shared",
        token_match: bool = False,
        **shared: Any,
    ) -> None:
        super().__init__(labels, language_rows, state_width, **shared)
        width = width or state_width
        self.label_embeddings = nn.Parameter(torch.randn(labels, state_width) / state_width**0.5)
        self.attention = LabelAttention(state_width, width)
        self.hidden = ConcatLinear(state_width + width, width)
        self.text_score = nn.Linear(width, labels if output == "per_label" else 1)
        self.token_match = TokenMatch(labels, state_width) if token_match else None
        self.graph: GraphAttention | None = None
        if graph != "none":
            self.register_buffer("adjacency", torch.eye(labels).repeat(language_rows, 1, 1))
            self.graph = GraphAttention(state_width + width, width, graph_heads, graph != "mask")
            self.gate = nn.Linear(width, 1, bias=False)

    def logits(self, states: Tensor, attention_mask: Tensor, language_ids: Tensor) -> Tensor:
        """Equation 3, before its sigmoid."""
        embeddings, standardizer = self.label_embeddings, self.standardizer
        statistics = (
            (standardizer.mean[language_ids, None], standardizer.scale) if standardizer else ()
        )
        contexts = self.dropout(self.attention(embeddings, states, attention_mask, *statistics))
        hidden = self.dropout(gelu(self.hidden(embeddings, contexts)))
        logits = (hidden * self.text_score.weight).sum(-1) + self.text_score.bias
        if self.graph is not None:
            refined = self.graph(embeddings, contexts, self.adjacency[language_ids])
            logits = logits + self.gate(self.dropout(refined)).squeeze(-1)
        if self.token_match is not None:
            logits = logits + self.token_match(states, attention_mask, *statistics)
        return logits
