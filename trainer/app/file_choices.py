"""How an uploaded file is to be read: the page's menus, which stand in for the command's flags."""

from pathlib import Path

from pydantic import BaseModel

from modeling_polar.conventions import IDENTIFY

from ..data.columns import ReadOptions, column_named
from ..data.tables.archives import is_zip
from ..data.tables.formats import FORMATS, format_of
from ..data.tables.sheets import sheet_titles
from ..data.tables.source_file import SourceFile
from ..scoring.label_file import InputFile
from .tasks import page_message

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16 (Excel's Unicode text)",
    "cp1252": "Western European (Windows-1252)",
    "mac_roman": "Western European (Mac)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic, Persian and Urdu (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (Windows-949)",
}
# No sheet's title may hold an asterisk.
ALL_SHEETS = "*"
FOUND = ("", "Find it")
MOST_COLUMNS = 500
# The menu that stands in for each option, and the advice that names it.
MENU_ADVICE = {
    "encoding": ("encoding", "Choose its encoding below, and see that the posts read right."),
    "sheet": ("sheet", "Choose a sheet below."),
    "text_column": ("column", "Choose the text column below."),
}

# Each option's value and name.
Menu = list[tuple[str, str]]


class Choices(BaseModel):
    encoding: str = "utf-8"
    sheet: str = ""
    column: str = ""
    group: str = ""
    language: str = IDENTIFY

    def read_options(self, file: Path) -> ReadOptions:
        sheets = _sheets(file) if self.sheet == ALL_SHEETS else self.sheet or None
        encoding = self.encoding if self.encoding in ENCODINGS else "utf-8"
        return ReadOptions(self.column or None, encoding=encoding, sheet=sheets)


def format_menus(file: Path) -> dict[str, Menu]:
    """Those that can be filled before the file is read as a table."""
    format_ = FORMATS.get(format_of(file))
    if is_zip(file) or (format_ and format_.is_text):
        return {"encoding": [*ENCODINGS.items()]}
    if format_ and format_.has_sheets and len(titles := _sheets(file)) > 1:
        return {"sheet": [FOUND, *zip(titles, titles, strict=True), (ALL_SHEETS, "All sheets")]}
    return {}


def column_menu(columns: list[str]) -> Menu:
    names = [*dict.fromkeys(filter(None, map(str.strip, columns)))][:MOST_COLUMNS]
    return [FOUND, *((name, name[:80]) for name in names)]


def group_menu(posts: InputFile) -> Menu:
    """The columns that hold neither the posts nor their authors, and the posts' languages."""
    taken = {*posts.text.columns, *posts.text.author_columns}
    names = [name for index, name in enumerate(posts.table.columns) if index not in taken]
    names += ["language"] * (column_named(posts.table, "language") is None)
    return [("", "Nothing"), *column_menu(names)[1:]]


def refusal(
    error: Exception | None, file: Path, menus: dict[str, Menu], choices: Choices
) -> tuple[str, str | None]:
    """The page's words for an error, and the menu that cures it."""
    menu, advice = MENU_ADVICE.get(getattr(error, "option", ""), (None, ""))
    if menu not in menus:
        return page_message(error), None
    if menu == "encoding":
        return (
            f"{file.name} is not in the encoding {ENCODINGS.get(choices.encoding)}.\n{advice}",
            menu,
        )
    return f"{page_message(error)}\n{advice}", menu


def _sheets(file: Path) -> list[str]:
    return sheet_titles(SourceFile(file, file.name))
