"""The API's OpenAPI document, and a page that shows it and fetches nothing from elsewhere."""

from importlib.resources import files
from typing import Any

import yaml
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Template


def add_reference(app: FastAPI, description: dict[str, Any], needs_key: bool) -> None:
    """`description` is what `/info` answers."""

    def rendered(file: str, **values: Any) -> str:
        source = files(__package__).joinpath(file).read_text("utf-8")
        return Template(source, autoescape=file.endswith(".html")).render(values)

    limits = {name: f"{number:,}" for name, number in description["limits"].items()}
    document = yaml.safe_load(rendered("openapi.yaml", limits=limits, needs_key=needs_key))
    document["info"]["version"] = description["version"]
    html = rendered("api_reference.html", document=document, model=description["model"])

    async def openapi(request: Request) -> Response:
        return JSONResponse(document)

    async def page(request: Request) -> Response:
        return HTMLResponse(html)

    app.add_route("/openapi.json", openapi)
    app.add_route("/docs", page)
