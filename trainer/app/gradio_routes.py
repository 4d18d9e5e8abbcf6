"""`/score` and `/label` for Gradio's clients, as the first release served them."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr
from fastapi import FastAPI
from jinja2 import Template

from modeling_polar.conventions import IDENTIFY
from modeling_polar.errors import PolarError

from ..data.columns import ReadOptions
from ..data.languages import language_name
from ..data.sources import file_table
from ..inference.label_file import FileLabeller, InputFile
from ..models.example_texts import examples_for
from ..tables.formats import plain_name
from .file_job import CHUNK
from .served_model import ServedModel
from .typed_post import scored_post
from .uploads import KEPT_SECONDS, MAX_MEGABYTES

SCORES = Template(
    """<table class="scores" data-language="{{ code }}">
<tr><th>Label</th><th></th><th>Score</th><th>Threshold</th></tr>
{% for row in rows %}
<tr class="{{ 'applies' if row.applies }}" data-score="{{ row.score }}">
<td><bdi>{{ row.label }}</bdi>{{ ' ✓' if row.applies }}{{ ' (unsupported)' if row.unsupported -}}
</td>
<td class="bar"><div><span style="width: {{ 100 * row.score }}%"></span>
<i style="left: {{ 100 * row.threshold }}%"></i></div></td>
<td>{{ '%.2f' % row.score }}</td><td>{{ '%.2f' % row.threshold }}</td></tr>
{% endfor %}</table>
{% if language %}<p>Language: {{ language }}</p>{% endif %}
{% for row in rows if row.applies %}<div class="why"><b><bdi>{{ row.label }}</bdi></b><p dir="auto">
{%- for piece, is_reason in row.pieces %}{% if is_reason %}<mark>{{ piece }}</mark>
{%- else %}{{ piece }}{% endif %}{% endfor %}</p></div>{% endfor %}""",
    autoescape=True,
)


def gradio_app(model: ServedModel) -> FastAPI:
    config = model.config

    def score(text: str, language: str) -> str:
        with _told_to_client():
            found = scored_post(model, text or "", language)
        name = config.languages and language_name(found["language"])
        return SCORES.render(rows=found["labels"], code=found["language"], language=name)

    def label(file: str | None, language: str, text_column: str) -> Iterator[str | None]:
        yield None
        if file is not None:
            with TemporaryDirectory() as folder, _told_to_client(file):
                read_options = ReadOptions((text_column or "").strip() or None)
                posts = InputFile(file_table(Path(file), read_options), read_options, language)
                out = Path(folder, f"{plain_name(Path(file)).stem}-labelled{posts.table.suffix}")
                FileLabeller(posts, model.scorer, {}, False, chunk=CHUNK, turn=model.turn).write(
                    out
                )
                yield str(out)

    with gr.Blocks(analytics_enabled=False, delete_cache=(KEPT_SECONDS, KEPT_SECONDS)) as blocks:
        post, language = gr.Textbox(), gr.Dropdown([IDENTIFY, *config.languages], value=IDENTIFY)
        # A client may name a route by its place, and this one has the first.
        gr.Examples([text for text, _ in examples_for(config.labels)], post)
        gr.Button().click(score, [post, language], gr.HTML())
        gr.Button().click(label, [gr.File(), language, gr.Textbox()], gr.File())
    limit = f"{MAX_MEGABYTES}mb"
    return gr.mount_gradio_app(
        FastAPI(openapi_url=None), blocks, "/", max_file_size=limit, ssr_mode=False
    )


@contextmanager
def _told_to_client(file: str = "") -> Iterator[None]:
    try:
        yield
    except PolarError as error:
        message = str(error).replace(file, Path(file).name).replace("--text-column", "Text column")
        # Gradio shows the message as HTML.
        raise gr.Error(escape(message), duration=None, print_exception=False) from None
