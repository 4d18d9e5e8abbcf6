"""The medians of a benchmark's runs, as tables and as a plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from polar_trainer.metrics.score_tables import markdown

COLUMNS = {
    "macro_f1": ("Macro-F1", "{:.3f}"),
    "dev_macro_f1": ("On dev", "{:.3f}"),
    "label_seconds": ("Labelling", "{:.1f} s"),
    "posts_per_second": ("Posts a second", "{:.0f}"),
    "label_peak_gb": ("Its peak", "{:.1f} GB"),
    "one_seconds": ("One post", "{:.1f} s"),
    "import_seconds": ("Importing BertModel", "{:.1f} s"),
    "train_seconds": ("Training", "{:.0f} s"),
    "train_peak_gb": ("Its peak", "{:.1f} GB"),
}
# Ours, the peer that it is held against, and the work.
RATIOS = (
    ("ready", "int8-peer", "label"),
    ("small", "int8-peer", "label"),
    ("tuned", "trainer", "train"),
    ("fast", "setfit", "train"),
)


def tables(runs: pd.DataFrame) -> str:
    medians, counts = _medians(runs), runs["name"].value_counts()
    grid = [["", "Runs", *(title for title, _ in COLUMNS.values())]]
    for name, row in medians.iterrows():
        cells = [
            "" if pd.isna(row[key]) else form.format(row[key]) for key, (_, form) in COLUMNS.items()
        ]
        grid.append([str(name), str(counts[name]), *cells])
    ratios = [["", "Against", "Work", "Times as fast"]]
    for ours, peer, work in RATIOS:
        if {ours, peer} <= set(medians.index):
            seconds = medians[f"{work}_seconds"]
            ratios.append([ours, peer, work, f"{seconds[peer] / seconds[ours]:.2f}"])
    return f"{markdown(grid)}\n{markdown(ratios)}"


def plot(runs: pd.DataFrame, file: Path) -> None:
    """Macro-F1 against posts a second. A contestant that has no score is a vertical line."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, row in _medians(runs).iterrows():
        speed, score = row["posts_per_second"], row["macro_f1"]
        if pd.isna(score):
            axes.axvline(speed, color="grey", linestyle=":")
            place, system = (speed, 0.01), axes.get_xaxis_transform()
        else:
            axes.scatter(speed, score)
            place, system = (speed, score), axes.transData
        axes.annotate(str(name), place, (0, 6), system, "offset points", ha="center")
    axes.set(xscale="log", xlabel="Posts a second, whole process", ylabel="Macro-F1")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    figure.savefig(file, dpi=110)


def _medians(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.reindex(columns=["name", *COLUMNS]).groupby("name", sort=False).median()
