"""A row's author is found by the platform, by the column's name, or as the user says."""

import pytest

from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.several_files import files_table
from polar_trainer.data.texts import TextReader

FILES = {
    "plain.csv": "text,Screen Name,team\nThe bus is late,ana,red\nIt came at last,[deleted],blue\n",
    "toots.jsonl": '{"content": "<p>Rain all day</p>", "account": {"acct": "bo@a.example"}}\n',
    "bare.txt": "Nobody signed this one\n",
}


@pytest.mark.parametrize(
    ("names", "column", "expected"),
    [
        (["plain.csv"], None, ["ana", ""]),
        (["plain.csv"], "team", ["red", "blue"]),
        (["bare.txt"], None, [""]),
        ([*FILES], None, ["ana", "", "bo@a.example", ""]),
    ],
)
def test_the_author_of_each_row(tmp_path, names, column, expected):
    for name in names:
        (tmp_path / name).write_text(FILES[name])
    options = ReadOptions(author_column=column)
    table = files_table([tmp_path / name for name in names], options)
    author = TextReader(table, options).author
    assert [author(cells) for _, cells in table.rows()] == expected
