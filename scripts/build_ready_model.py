"""Train the ready model on POLAR, and put its own weights in the package.

Stop it at any time. The same command goes on from there.
"""

import logging
import sys
from argparse import ArgumentParser
from pathlib import Path

from transformers.utils import SAFE_WEIGHTS_NAME

from polar_trainer import train
from polar_trainer.linking import save_linked
from polar_trainer.loading import load_model
from polar_trainer.ready import FOLDER

ENCODER, REVISION = "FacebookAI/xlm-roberta-base", "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089"
# Italian has no positive training row for these, and its zeros mean that nobody looked for them.
SETTINGS = {"not_annotated": {"ita": ["political", "other"]}}
MAX_BYTES = 30_000_000

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--out", type=Path, default=Path("runs/ready"), help="for the whole model")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("polar_trainer").setLevel(logging.INFO)

    if not (args.out / "config.json").exists():
        train(args.data, "best", out=args.out, backbone=ENCODER, settings=SETTINGS)
    save_linked(load_model(args.out), FOLDER, ENCODER, REVISION)
    size = (FOLDER / SAFE_WEIGHTS_NAME).stat().st_size
    print(f"{FOLDER} has {size / 1e6:.1f} MB of weights.")
    if size > MAX_BYTES:
        sys.exit(f"That is too much to commit: the limit is {MAX_BYTES / 1e6:.0f} MB.")
