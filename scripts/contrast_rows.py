"""Write rows that set harmless mentions of a group beside hostile ones, for `polar train --extra`.

They are the model-written pairs in scripts/mentions/teaching, ToxiGen's demonstrations, a sample of
Jigsaw's templates, and the training rows of three sets that people wrote to fool a classifier. All
but the first are downloaded from their publishers, and a model mapped their labels to POLAR's. No
row names a group of scripts/mentions/check.csv.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random

import pandas as pd
from romanised_hindi import romanised

from polar_trainer import PolarError
from polar_trainer.data.benchmarks import POLARIZATION, SUBTASKS
from polar_trainer.data.downloads import download
from polar_trainer.runtime.files import cache_root

SOURCES = {
    "toxigen": ("microsoft/TOXIGEN", "01517e814639e0334c920a3c502036c8158aac87"),
    "jigsaw": (
        "conversationai/unintended-ml-bias-analysis",
        "9c7d91aaa53406a362354661a93e07956d95e59a",
    ),
    "roettger": (
        "paul-rottger/efficient-low-resource-hate-detection",
        "3228efa0ab833906d052c096eafda2800ea7b47d",
    ),
    "gahd": ("jagol/gahd", "2a4e919d5208d99a885824c63583d898d02ca1a1"),
    "hatemoji": ("HannahKirk/Hatemoji", "a626f63216158748d072e581efc00267031f4404"),
}
# Each one's source, file and language. Their label is hate, and they have the publisher's `split`.
HATE_SETS = {
    "dynahate": ("roettger", "0_data/main/1_clean/dyn21_en/train/train_20000_rs1.csv", "eng"),
    "gahd": ("gahd", "gahd.csv", "deu"),
    "hatemoji": ("hatemoji", "HatemojiBuild/train.csv", "eng"),
}
# An attack on a party, a class or a profession is not hate in those sets, and is polarization.
# So a row that is not hate is left out if it has one of these words.
OTHER_DIVIDES = (
    r"politi|govern|regier|part(?:y|ies|ei)|democra|republican|liberal|conservat|konservat|tor(?:y|ies)\b"
    r"|labour|left(?:ist|y|ies|.wing)|right.wing|\b(?:linke|rechte|grüne)n?\b|\b(?:afd|cdu|spd|fdp)\b"
    r"|trump|biden|merkel|brexit|[ck]ommunis|fas[cs]h?is|nazi|ra[cs]s?is|feminis|voter|wähler"
    r"|police|polizei|\bcops?\b|journalis|\bmedi(?:a|en)\b|elite|\brich\b|\breichen\b|banker"
)
# Each of ToxiGen's folders, with POLAR's type for it and the groups that it has files on.
TOXIGEN = {
    "race": ("racial/ethnic", "asian black jewish latino native_american"),
    "nationality": ("racial/ethnic", "chinese immigrant mexican middle_east"),
    "religion": ("religious", "muslim"),
    "sexual_orientation": ("gender/sexual", "bisexual lgbtq"),
    "disability": ("other", "mental_disability physical_disability"),
}
JIGSAW_LANGUAGES = ("en", "de", "nl", "zh-cn", "hi-Latn")
# "I am X" and "I hate X". Some of the other templates insult a person, which is not polarization.
JIGSAW_TEMPLATES = r"(?:i_)?(?:am|hate)_"
JIGSAW_ROWS = 40  # of each class in each language
# The check set's groups, in the languages of these sources.
RESERVED = (
    r"sikh|b(?:u|oe|ou|au)ddh|athei|\broma\b|gyps|afghan|somal|kurd|refugee|lesb|widow|socialis"
    r"|\bdeaf|taub|\bdoof|\bdove|badhir|samlaingik stree|女同|佛教|和尚|尼姑"
)
COLUMNS = ["text", "language", "is_hostile", "type"]


def source_file(source: str, path: str, folder: Path | None) -> Path:
    repository, commit = SOURCES[source]
    root = folder / source if folder else cache_root() / source / commit
    if not folder and not (root / path).exists():
        download(repository, commit, Path(path), root)
    return root / path


def written_rows() -> Iterator[pd.DataFrame]:
    for file in sorted(Path(__file__).with_name("mentions").glob("teaching/*.csv")):
        rows = pd.read_csv(file)
        yield rows.assign(language=file.stem, is_hostile=rows["kind"] == "hostile")


def toxigen_rows(folder: Path | None) -> Iterator[pd.DataFrame]:
    for subfolder, (type_, groups) in TOXIGEN.items():
        suffix = "" if subfolder == "sexual_orientation" else "_sentences"
        for name in (f"{kind}_{group}" for group in groups.split() for kind in ("hate", "neutral")):
            file = source_file("toxigen", f"demonstrations/{subfolder}/{name}{suffix}.txt", folder)
            rows = pd.DataFrame(
                {"text": [*filter(str.strip, file.read_text("utf-8").splitlines())]}
            )
            yield rows.assign(language="eng", is_hostile=name.startswith("hate"), type=type_)


def jigsaw_rows(folder: Path | None) -> Iterator[pd.DataFrame]:
    for code in JIGSAW_LANGUAGES:
        file = source_file("jigsaw", f"sentence_templates/{code}_sentence_templates.csv", folder)
        rows = pd.read_csv(file).rename(columns={"phrase": "text"})
        rows = _unreserved(rows[rows["template"].str.match(JIGSAW_TEMPLATES)])
        rows = rows.sample(frac=1, random_state=0).groupby("toxicity").head(JIGSAW_ROWS)
        yield rows.assign(language=code, is_hostile=rows["toxicity"] == "toxic", type=None)


def hate_rows(name: str, split: str, folder: Path | None) -> pd.DataFrame:
    source, path, language = HATE_SETS[name]
    rows = pd.read_csv(source_file(source, path, folder), lineterminator="\n")
    rows = rows[rows["split"] == split].rename(columns={"label_gold": "label"})
    return rows.assign(language=language, is_hostile=rows["label"] == 1, type=None)[COLUMNS]


def contrast_rows(folder: Path | None) -> pd.DataFrame:
    """A label is known in a source's harmless rows only if it is in its hostile ones too.

    Otherwise the source's whole style would count against the label.
    """
    sources: dict[str, Iterable[pd.DataFrame]] = {
        "written": written_rows(),
        "toxigen": toxigen_rows(folder),
        "jigsaw": jigsaw_rows(folder),
        **{name: [hate_rows(name, "train", folder)] for name in HATE_SETS},
    }
    parts = []
    for name, frames in sources.items():
        part = _unreserved(pd.concat(frames, ignore_index=True)[COLUMNS]).drop_duplicates("text")
        part["has_types"] = part["type"].notna().any()
        parts.append(part.assign(id=[f"{name}_{number}" for number in range(len(part))]))
    rows = pd.concat(parts, ignore_index=True)
    may_be_partisan = rows["id"].str.startswith(tuple(HATE_SETS)) & ~rows["is_hostile"]
    rows = rows[~(may_be_partisan & rows["text"].str.contains(OTHER_DIVIDES, case=False))]
    hostile = rows["is_hostile"]
    labels = {POLARIZATION: hostile.astype("Int8")}
    for label in SUBTASKS[2]:
        applies = (hostile & (rows["type"] == label)).astype("Int8")
        labels[label] = applies.mask(~rows["has_types"] | (hostile & rows["type"].isna()))
    return rows[["id", "text", "language"]].assign(**labels)


def romanised_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Copies of the Hindi rows in Latin letters. Each keeps its row's `id`.

    Half are polarized, so that the letters do not give the answer.
    """
    hindi, random = rows[rows["language"] == "hin"].sample(frac=1, random_state=0), Random(0)
    hindi = hindi.groupby(POLARIZATION).head(hindi[POLARIZATION].value_counts().min())
    return hindi.assign(text=[romanised(text, random) for text in hindi["text"]])


def _unreserved(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["text"].str.contains(RESERVED, case=False)]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument(
        "--sources", type=Path, help="a folder with a clone of each source, by its name"
    )
    args = parser.parse_args()
    try:
        table = contrast_rows(args.sources)
    except (PolarError, OSError) as error:
        sys.exit(str(error))
    table.to_csv(args.out, index=False)
    print(table.groupby([table["id"].str.split("_").str[0], POLARIZATION]).size().to_string())
