"""Serve a page that scores a typed post or labels an uploaded file, and an HTTP API."""

from argparse import ArgumentParser, Namespace

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser)
    add("--host", default="127.0.0.1", help="default: this computer only")
    add_port(parser)
    help = "a name under which a proxy on this computer passes requests on"
    options.add_list(parser, "--allowed-host", "NAME", help)
    add(
        "--api-key",
        metavar="KEY",
        help="ask every request for it (default: POLAR_API_KEY, or none)",
    )
    add(
        "--max-queue",
        type=int,
        metavar="TEXTS",
        help="answer 429 when more would wait (default: 4000)",
    )


def add_port(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")


def run(args: Namespace) -> None:
    from ..app.served_model import ServedModel
    from ..app.server import serve

    model = ServedModel(args.model, args.precision, args.device)
    title = args.model or "Polarization"
    serve(model, title, args.host, args.port, args.api_key, args.max_queue, args.allowed_host)
