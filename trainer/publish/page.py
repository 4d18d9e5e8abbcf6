"""A Gradio page: type a post and see its scores, or upload a file and download it labelled."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr
from jinja2 import Template

from modeling_polar import PolarError
from modeling_polar.conventions import NO_LANGUAGE

from ..data.columns import Reading
from ..data.tables import SUFFIXES
from ..data.writers import write_table
from ..prediction import Posts
from ..student import Classifier
from .credits import notice
from .examples import examples_for

MAX_UPLOAD = "200mb"
KEPT_SECONDS = 3600
CAUTION = "Scores suit counting and sorting posts, not judging a person."
SCORES = Template(
    """<table class="scores" data-language="{{ language }}">
<tr><th>Label</th><th></th><th>Score</th><th>Threshold</th></tr>
{% for label, score, threshold, applies, is_unsupported in rows %}
<tr class="{{ 'applies' if applies }}" data-score="{{ score }}">
<td><bdi>{{ label }}</bdi>{{ ' ✓' if applies }}{{ ' (unsupported)' if is_unsupported }}</td>
<td class="bar"><div><span style="width: {{ 100 * score }}%"></span>
<i style="left: {{ 100 * threshold }}%"></i></div></td>
<td>{{ '%.2f' % score }}</td><td>{{ '%.2f' % threshold }}</td></tr>
{% endfor %}</table>""",
    autoescape=True,
)
STYLE = """
#post textarea, .gallery-item { unicode-bidi: plaintext; text-align: start }
table.scores { width: 100% }
table.scores, table.scores :is(tr, th, td) { border: none !important; text-align: left }
table.scores :is(th, td) { padding: 3px 8px !important; white-space: nowrap }
table.scores .applies td { font-weight: 700 }
table.scores .bar { width: 55% }
.bar div { position: relative; height: 12px; background: var(--border-color-primary) }
.bar span { display: block; height: 100%; background: var(--neutral-400) }
.applies .bar span { background: var(--color-accent) }
.bar i { position: absolute; top: -3px; width: 2px; height: 18px; background: currentColor }
"""


def serve(model: Classifier, name: str, **launch: Any) -> None:
    """`launch` goes to Gradio's. The page fetches no font from elsewhere, and reports to nobody."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    page(model, name).launch(
        theme=theme, css=STYLE, share=False, max_file_size=MAX_UPLOAD, footer_links=[], **launch
    )


def page(model: Classifier, name: str) -> gr.Blocks:
    config = model.config

    def score(text: str, language: str) -> str:
        return scores_html(model, text, language)

    def label(file: str | None, language: str, text_column: str) -> Iterator[str | None]:
        yield None
        if file is not None:
            with TemporaryDirectory() as folder:
                yield str(labelled_file(model, Path(file), language, text_column, Path(folder)))

    def language_menu(title: str) -> gr.Dropdown:
        choices = [("not given", NO_LANGUAGE), *((code, code) for code in config.languages)]
        return gr.Dropdown(choices, value=NO_LANGUAGE, label=title, visible=bool(config.languages))

    kept = KEPT_SECONDS, KEPT_SECONDS
    with gr.Blocks(title="polar-lda", analytics_enabled=False, delete_cache=kept) as blocks:
        gr.HTML(f"<h2>{escape(name)}</h2>")
        with gr.Tab("A post"), gr.Row():
            with gr.Column():
                post = gr.Textbox(label="Post", lines=3, elem_id="post")
                language = language_menu("Language")
                button = gr.Button("Score", variant="primary")
                examples = examples_for(config.labels)
                known = [[t, config.language_rows[config.language_id(c)]] for t, c in examples]
                gr.Examples(known, [post, language], example_labels=[text for text, _ in known])
            with gr.Column():
                scores = gr.HTML()
            events = [button.click, post.submit, language.input]
            gr.on(events, score, [post, language], scores, api_name="score", concurrency_id="model")
        with gr.Tab("A file"), gr.Row():
            with gr.Column():
                file = gr.File(label=f"Posts ({', '.join(SUFFIXES)})", elem_id="upload")
                default = language_menu("Language of rows for which the file gives none")
                column = gr.Textbox(label="Text column", placeholder="found by name and content")
                button = gr.Button("Label", variant="primary")
            labelled = gr.File(label="Labelled", interactive=False, elem_id="download")
            button.click(label, [file, default, column], labelled, concurrency_id="model")
        gr.HTML(f"<small>{CAUTION} {escape(notice(config.trained_on))}</small>")
    return blocks


def scores_html(model: Classifier, text: str, language: str) -> str:
    config, [result] = model.config, model.predict([text or ""], language)
    thresholds = config.threshold_table(None)[config.language_id(language)]
    unsupported = config.unsupported.get(result["language"], ())
    rows = [
        (label, score, threshold, label in result["labels"], label in unsupported)
        for (label, score), threshold in zip(result["scores"].items(), thresholds, strict=True)
    ]
    return SCORES.render(rows=rows, language=result["language"])


def labelled_file(model: Classifier, file: Path, language: str, column: str, folder: Path) -> Path:
    out = folder / f"{file.stem}-labelled{file.suffix}"
    try:
        posts = Posts(file, Reading((column or "").strip() or None), language)
        write_table(out, posts.schema(model), posts.labelled_rows(model, {}))
    except PolarError as error:
        message = str(error).replace(str(file), file.name).replace("--text-column", "Text column")
        # Gradio shows the message as HTML.
        raise gr.Error(escape(message), duration=None, print_exception=False) from None
    return out
