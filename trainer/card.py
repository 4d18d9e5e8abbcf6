"""The README of a saved model."""

import json

from modeling_polar import PolarConfig

CARD = """---
library_name: transformers
pipeline_tag: text-classification
tags: [polar-lda, multi-label]
---

# A multi-label text classifier

Trained with polar-lda. Its recipe is in `config.json`, and its held-out scores in `training.json`.

```python
from transformers import AutoModel

model = AutoModel.from_pretrained("path/to/this/folder", trust_remote_code=True)
model.predict(["A text to label."])
```

Labels:

    {labels}

Languages:

    {languages}
"""
UNSUPPORTED = """
Unsupported, since training saw next to no example of them in the language:

    {pairs}
"""
SUPPORT_VECTORS = """
**This model holds embeddings of its training texts**, as the support vectors of an SVC. Much of a
text can be recovered from its embedding, so share the model only where you may share the texts.
"""


def model_card(config: PolarConfig) -> str:
    """Users' names are in code blocks, as JSON on one line, so that they stay text."""
    settings = [head["settings"] for head in config.heads]
    card = CARD.format(
        labels=json.dumps(config.labels, ensure_ascii=False),
        languages=json.dumps(config.languages, ensure_ascii=False),
    )
    if config.unsupported:
        card += UNSUPPORTED.format(pairs=json.dumps(config.unsupported, ensure_ascii=False))
    if libraries := sorted({own["library"] for own in settings if "library" in own}):
        card += f"\nIt also needs: `pip install {' '.join(libraries)}`\n"
    return card + SUPPORT_VECTORS * any(own["type"] == "kernel" for own in settings)
