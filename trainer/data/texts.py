"""A row's text, language and author, from whichever cells hold them and in whatever markup."""

import json
import re
from collections import Counter
from functools import cached_property
from html.parser import HTMLParser
from typing import Any

from modeling_polar.conventions import NO_LANGUAGE, PolarError, name_key
from modeling_polar.inputs import (
    LANGUAGE_NAMES,
    STRUCTURE,
    TEXT_NAMES,
    given_language,
    is_prose,
    joined_pieces,
    name_words,
)

from .columns import (
    SOURCE_AUTHOR,
    SOURCE_LANGUAGE,
    ReadOptions,
    column_named,
    given_column,
    only_one,
    text_column,
)
from .tables.table import Table, cell_text
from .tables.text_choice import platform_text, samples_of

# &amp; comes last, so that nothing is unescaped twice.
ESCAPES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
# What Reddit leaves of a post or an author, in any tool's copy of it.
REMOVED = re.compile(r"\s*\[ ?(deleted|removed)( by \w+)? ?\]\s*", re.IGNORECASE)
CUT_REPOST = re.compile(r"RT @\w+: .*…", re.DOTALL)
TITLE_WORDS = {"title"}, {"headline"}, {"caption"}
# What may be said of a row, after the number of such rows.
NO_TEXT = "Rows that have no text, and are no posts"
GONE = "Of these, removed posts and notices"
QUOTING = "Posts whose quoted lines are left out, as not the author's words"
CUT = "Reposts that are cut short, with no full text in the file"
# Who wrote a post, the likeliest first, and the names that such a column has without its spaces.
WRITERS = (
    *("author", "username", "screenname", "handle", "user", "sender", "from", "account"),
    *("postedby", "poster", "speaker", "commenter", "autor", "auteur", "usuario"),
)
AUTHOR_NAME = re.compile(f"(post|tweet|comment)?({'|'.join(WRITERS)})+(name|id|displayname|hash)?")


class TextReader:
    """Called with a row's cells, it gives the text. `column` is the main one of its `columns`.

    It also gives the row's `language` and `author`, whose columns are found on first use.
    """

    def __init__(self, table: Table, read_options: ReadOptions) -> None:
        self.table, self.read_options = table, read_options
        self.column = text_column(table, read_options)
        known = platform_text(samples_of(table))
        self.is_known = any(self.column in group for group in known)
        self.groups = known if self.is_known and not read_options.text_column else [[self.column]]
        # Where the text is empty, a title is the post. Other prose there is only spoken of.
        is_found = not (self.is_known or read_options.text_column or table.questions)
        self.other_prose = _other_prose(table, self.column) if is_found else []
        titles = [
            n for n in self.other_prose if {*name_words(table.columns[n])} - {"post"} in TITLE_WORDS
        ]
        self.groups = self.groups + [[index] for index in titles]
        self.platform = table.export.platform if table.export and self.is_known else None
        self.remarks = Counter[str]()
        self.columns = [index for group in self.groups for index in group]
        self.markup: dict[int, str] = {}
        if self.is_known and (export := table.export):
            plain = export.columns(export.platform.plain)
            self.markup = {n: export.platform.markup for n in self.columns if n not in plain}

        # In a CSV file a structure is a string. Among other texts, one such post is only a post.
        cells = _strings(table, self.column)
        dumps = [cell for cell in cells if re.fullmatch(STRUCTURE, cell.strip(), re.DOTALL)]
        self.holds_dumps = 2 * len(dumps) > len(cells)
        self.may_have_pieces = self.holds_dumps or (
            table.export is not None and table.export.platform.name == "Telegram"
        )

    def __call__(self, cells: list[Any]) -> str:
        return self._own_words(cells, set())

    def counted(self, cells: list[Any]) -> str:
        """The text, in the one pass over the rows that adds up the `remarks` on them."""
        text = self._own_words(cells, remarks := set[str]())
        if text.strip():
            self.remarks.update(remarks - {GONE} | ({CUT} if CUT_REPOST.fullmatch(text) else set()))
            return text
        others = (
            self.table.columns[n].strip() for n in self.other_prose if cell_text(cells[n]).strip()
        )
        unread = [f"Of these, with prose in {name}, which is not read" for name in others]
        self.remarks.update([NO_TEXT, *remarks, *unread[:3]])
        return text

    @cached_property
    def language_columns(self) -> list[int]:
        return _language_columns(self.table, self.read_options.language_column, self.column)

    def language(self, cells: list[Any]) -> str:
        """As it is typed, or "" if the row names none."""
        for index in self.language_columns:
            cell, names = cells[index], self.table.class_names.get(self.table.columns[index])
            if names and isinstance(cell, int):
                cell = names[cell] if 0 <= cell < len(names) else None
            typed = given_language(cell_text(cell))
            # A user's `und` asks for the pooled settings. A platform's says that it could not tell.
            if typed and not (self.table.export and typed == NO_LANGUAGE):
                return typed
        return ""

    @cached_property
    def author_columns(self) -> list[int]:
        return _author_columns(self.table, self.read_options.author_column)

    def author(self, cells: list[Any]) -> str:
        names = (cell_text(cells[index]).strip() for index in self.author_columns)
        return next((name for name in names if name and not REMOVED.fullmatch(name)), "")

    def _own_words(self, cells: list[Any], remarks: set[str]) -> str:
        """The text. What is left out of it is added to these `remarks`."""
        for group in self.groups:
            parts = (self._part(cells[index], index, remarks) for index in group)
            if text := "\n\n".join(part for part in parts if part.strip()):
                return text
        return ""

    def _part(self, cell: Any, index: int, remarks: set[str]) -> str:
        text, platform = self._text(cell, index, remarks), self.platform
        if REMOVED.fullmatch(text) or (text and platform and re.fullmatch(platform.notices, text)):
            remarks.add(GONE)
            return ""
        if platform and platform.quotes and (own := re.sub(platform.quotes, "", text)) != text:
            remarks.add(QUOTING)
            return own.strip()
        return text

    def _text(self, cell: Any, index: int, remarks: set[str]) -> str:
        markup = self.markup.get(index)
        if isinstance(cell, str) and markup == "segments":
            return cell_text(_segments_text(cell))
        if isinstance(cell, str) and self.may_have_pieces:
            cell = _loaded(cell, self.holds_dumps)
        if isinstance(cell, list) and any(map(_is_quote, cell)):
            remarks.add(QUOTING)
            cell = [{"type": "", "text": ""} if _is_quote(piece) else piece for piece in cell]
        if isinstance(cell, list | dict):
            if not isinstance(cell, list) or (pieces := joined_pieces(cell)) is None:
                raise PolarError(
                    f"{self.table.name} has a structure in {self.table.columns[index].strip()}, "
                    f"not a text: {cell_text(cell)[:80]}\nName another column with --text-column, "
                    "or save the records as JSON, where each field has a name of its own.",
                    option="text_column",
                )
            cell = pieces
        text = cell_text(cell)
        if markup == "html":
            return cell_text(_html_text(text, remarks))
        for escape, character in ESCAPES.items() if markup == "escaped" else ():
            text = text.replace(escape, character)
        return text


def _author_columns(table: Table, name: str | None) -> list[int]:
    if name and name_key(name) == "none":
        return []
    if (index := given_column(table, SOURCE_AUTHOR, name)) is not None:
        return [index]
    if table.export and (known := table.export.columns(table.export.platform.author)):
        return known
    found = []
    for index, column in enumerate(table.columns):
        key = "".join(word for part in column.split(".") for word in name_words(part))
        if AUTHOR_NAME.fullmatch(key) and _holds_names(table, index):
            found.append(([writer in key for writer in WRITERS].index(True), index))
    return [min(found)[1]] if found else []


def _holds_names(table: Table, index: int) -> bool:
    """Not sentences, days, or yes and no."""
    cells = [cell for row in table.sample if (cell := cell_text(row[index]).strip().lower())]
    dates = sum(bool(re.match(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?![\d.])", cell)) for cell in cells)
    is_binary = {*cells} <= {"true", "false", "yes", "no"}
    return not (is_binary or 2 * dates > len(cells) or is_prose(cells, words=7))


def _other_prose(table: Table, text: int) -> list[int]:
    def is_other(index: int) -> bool:
        cells = _strings(table, index)
        return len({*cells}) >= min(2, len(cells)) and is_prose(cells)

    others = (n for n in range(len(table.columns)) if n != text and beside(table, n, text))
    return [*filter(is_other, others)]


def _strings(table: Table, index: int) -> list[str]:
    return [cell for row in table.sample if isinstance(cell := row[index], str) and cell.strip()]


def _is_quote(piece: Any) -> bool:
    return isinstance(piece, dict) and piece.get("type") == "blockquote"


def beside(table: Table, index: int, text: int) -> bool:
    """Whether a field is the post's own, and not that of its author or of a post that it quotes."""
    parent = table.columns[index].rpartition(".")[0]
    return not parent or table.columns[text].startswith(f"{parent}.")


def _language_columns(table: Table, given: str | None, text: int) -> list[int]:
    if (index := given_column(table, SOURCE_LANGUAGE, given)) is not None:
        return [index]
    index = column_named(table, *LANGUAGE_NAMES)
    named = [] if index is None else [only_one(table, index)]
    if table.export:
        named = list(dict.fromkeys(named + table.export.columns(table.export.platform.language)))
    # `Tweet Language` is the text's, and `user_lang` or `pred_language` is not.
    longer = [
        index
        for index, name in enumerate(table.columns)
        if {*name_words(name)} - TEXT_NAMES - {"code"} in ({"lang"}, {"langs"}, {"language"})
        and beside(table, index, text)
    ]
    return named or (longer if len(longer) == 1 else [])


def _loaded(cell: str, is_surely_dump: bool) -> Any:
    """The structure that a CSV cell spells, or else the cell."""
    if not re.fullmatch(STRUCTURE, cell.strip(), re.DOTALL):
        return cell
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        value = {"printed": cell}
    is_pieces = isinstance(value, list) and joined_pieces(value) is not None
    return value if is_pieces or is_surely_dump else cell


def _segments_text(cell: str) -> str:
    """Google Takeout writes `{"text": …},{"text": …}`, and before 2024 a key around them."""
    try:
        segments = json.loads(f"[{cell}]")
        segments = segments[0].get("takeoutSegments", segments)
        return "".join(segment.get("text", "") for segment in segments)
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return cell


class _HtmlText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts, self.depth, self.has_quote = list[str](), 0, False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("p", "br", "li", "blockquote"):
            self.handle_data("\n")
        if tag == "blockquote":
            self.depth, self.has_quote = self.depth + 1, True

    def handle_endtag(self, tag: str) -> None:
        self.depth -= tag == "blockquote" and self.depth > 0

    def handle_data(self, data: str) -> None:
        if not self.depth:
            self.parts.append(data)


def _html_text(html: str, remarks: set[str]) -> str:
    parser = _HtmlText()
    parser.feed(html)
    parser.close()
    remarks.update([QUOTING] * parser.has_quote)
    return "".join(parser.parts).strip()
