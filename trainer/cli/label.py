"""Open a page on which you label posts one at a time, to teach a label or to check a rate."""

import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from modeling_polar.conventions import PolarError

from ..runtime.locks import only_run
from ..runtime.terminal import quoted, say
from . import options
from .sample import add_example
from .serve import add_port


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_files(parser, "posts, or what predict wrote for them")
    help = "where the answers go, such as checked.csv; one that exists is continued"
    add("--checked", type=Path, nargs="+", required=True, metavar="FILE", help=help)
    add("--coder", metavar="NAME", help="who answers, unseen by the other coders")
    help = "to ask about (default: the checked file's, or else the model's)"
    options.add_list(parser, "--labels", "NAME[=DESCRIPTION]", help)
    add_example(parser)
    help = "what the page asks (default: training for a new label); to settle, give every file"
    add("--for", dest="purpose", choices=["estimate", "training", "settling"], help=help)
    options.add_list(parser, "--by", "COLUMN", "the report also gives rates by this column")
    add_port(parser)
    options.add_model(parser)
    options.add_language(parser)
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..data.destination import check_not_input
    from ..data.tables.formats import checked_format

    checked_format(file := _answers_file(args), to_write=True)
    check_not_input(file, options.files(args))
    with only_run(file, flag="--checked"):
        _label(args, file)


def _answers_file(args: Namespace) -> Path:
    from ..data.checked_file import CheckedFile
    from ..labelling.coders import checked_name, coder_file, settled_file

    if args.purpose == "settling":
        if args.coder is not None or args.example:
            raise PolarError("--coder and --example are not for settling.\nLeave them out.")
        return settled_file([CheckedFile.open(f, options.read_options(args)) for f in args.checked])
    if len(args.checked) > 1:
        raise PolarError(
            "The answers go to one file.\nGive one after --checked, or add: --for settling"
        )
    [file] = args.checked
    if args.coder is None:
        return file
    # With the name that polar sample was given, the coder gets the file that it wrote for them.
    own = coder_file(file, checked_name(args.coder))
    return own if own.exists() and not file.exists() else file


def _label(args: Namespace, file: Path) -> None:
    from fastapi import FastAPI

    from ..app.labelling import Labelling, Purpose
    from ..app.labelling_routes import labelling_page
    from ..app.labelling_setup import first_purpose, open_labelling, open_settling
    from ..app.served_model import ServedModel
    from ..app.server import LOCALHOST, run
    from ..labelling.post_scores import named_groups

    posts = options.open_posts(args)
    named_groups(posts, args.by)
    model = ServedModel(args.model, args.precision, args.device)
    purpose: Purpose = "estimate"
    if args.purpose == "settling":
        labelling: Labelling = open_settling(file, args.checked, posts, model, args.labels)
        written = [one for one in dict.fromkeys([*args.checked, file]) if one.exists()]
        files = " ".join(quoted(str(one)) for one in written)
        say(f"From now on, give report, train and calibrate these files: {files}", sys.stderr)
    else:
        coder = (args.coder or "").strip()
        labelling = open_labelling(file, posts, model, args.labels, args.example, coder)
        purpose = args.purpose or first_purpose(labelling, model)
    if purpose == "training" and not labelling.sheet.is_part:
        labelling.learning.start()
    page = labelling_page(labelling, model, purpose, args.by)
    on_listening = webbrowser.open if sys.stdout.isatty() else str
    run(FastAPI(openapi_url=None), page, LOCALHOST, args.port, (), on_listening)
