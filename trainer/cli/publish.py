"""Upload a model to the Hugging Face Hub."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from modeling_polar.conventions import PolarError

from ..runtime.terminal import say
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="DIR", help="or a Hub id, or small (default: the ready model)")
    add("repo_id", metavar="REPO_ID", help="such as you/your-model; it is created if need be")
    add("--private", action="store_true", help="refused if the repository exists and is public")
    add("--revision", metavar="BRANCH", help="it is created if need be (default: main)")
    options.add_list(parser, "--examples", "TEXT", "texts for the card's widget")
    add("--space", action="store_true", help="also upload the page of polar serve, as a Space")
    add("--dry-run", action="store_true", help="list the files, and upload nothing")


def run(args: Namespace) -> None:
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    from modeling_polar.hub import check_token, files_in, upload

    from ..saving.upload import SPACE_SDK, stage_model, stage_space
    from ..scoring.loader import load_model

    if args.model is None and Path(args.repo_id).exists():
        raise PolarError(f"Name a repository too: polar publish {args.repo_id} you/your-model")
    try:
        validate_repo_id(args.repo_id)
    except HFValidationError as error:
        raise PolarError(f"{error}\nFor example: you/your-model") from None
    if not args.dry_run:
        check_token()
    model, repo_id = load_model(args.model), args.repo_id

    def send(folder: str, kind: str, **where: str | None) -> str:
        if args.dry_run:
            say(f"The {kind} {repo_id} would get:")
            for name, file in files_in(Path(folder)).items():
                say(f"{file.stat().st_size:>15,}  {name}")
            return repo_id
        url = upload(Path(folder), repo_id, private=args.private or None, **where).repo_url
        say(f"The {kind} is at {url}")
        return url.repo_id

    with TemporaryDirectory() as folder:
        stage_model(model, Path(folder), repo_id, args.examples)
        repo_id = send(folder, "model", revision=args.revision)
    if args.space:
        with TemporaryDirectory() as folder:
            stage_space(model, Path(folder), repo_id, args.revision)
            send(folder, "Space", space_sdk=SPACE_SDK)
        if args.private:
            say("To let it read the private model, give the Space a secret named HF_TOKEN.")
