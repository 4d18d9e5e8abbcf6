"""The report as one HTML file, with no script and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from modeling_polar.conventions import NO_LANGUAGE

from ..publish.card import WEAK_F1
from ..publish.credits import notice
from ..storage import whole_file
from .findings import Findings


def write_report(findings: Findings, title: str, model_name: str, out: Path) -> None:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = _percent
    survey, config = findings.survey, findings.model.config
    html = pages.get_template("report.html").render(
        title=title,
        model_name=model_name,
        findings=findings,
        names=findings.names,
        count=len(survey.flags),
        blank=survey.posts.count - len(survey.flags),
        pooled=int((survey.languages == NO_LANGUAGE).sum()) if config.languages else 0,
        any_label=float(survey.flags.any(axis=1).mean()),
        weak_f1=WEAK_F1,
        notice=notice(config.trained_on),
    )
    with whole_file(out) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if 0 < share < 0.0995 else 0}f}"
