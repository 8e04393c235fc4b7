"""Identify a file's format by its content, since exports are often misnamed."""

import io
import re
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

from bs4 import UnicodeDammit
from python_calamine import CalamineError

from thesis_ml.io._tables.cells import check_byte_count
from thesis_ml.io._tables.excel import read_sheets, read_xlsx
from thesis_ml.io._tables.markup import read_html, read_mhtml, read_ods, read_spreadsheetml
from thesis_ml.io._tables.sheets import Sheet

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_MIME_SIGNATURE = b"MIME-Version:"
_HTML_START = re.compile(r"\s*<(\?xml|!|(html|head|meta|style|body|table|div|h\d|p)\b)", re.I)


def _read_archive(content: bytes, notes: list[str]) -> list[Sheet]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_byte_count(sum(member.file_size for member in archive.infolist()))
        names = {name.lower() for name in archive.namelist()}
        if "content.xml" in names:
            return read_ods(archive.read("content.xml"))
        if any(name.endswith("workbook.xml") for name in names):
            return read_xlsx(archive, notes)
    raise ValueError("It is an archive, or an unsupported workbook. Save it as .xlsx or .csv.")


def decode_text(content: bytes, encoding: str | None, notes: list[str]) -> tuple[str, str]:
    """Return the text and its encoding."""
    decoded = UnicodeDammit(content, user_encodings=[encoding or "utf-8", "windows-1252"])
    text, used_encoding = decoded.unicode_markup or "", str(decoded.original_encoding)
    if text.startswith("%PDF") or text[:50_000].count("\0") > min(len(text), 50_000) / 500 + 2:
        raise ValueError(
            "It is not a text table. For UTF-16 without a byte-order mark, pass "
            "encoding='utf-16-le'."
        )
    if not used_encoding.startswith("utf") and used_encoding != (encoding or "").lower():
        notes.append(f"Read as {used_encoding}. If letters look wrong, pass the file's encoding.")
    # DOS programs end a file with Ctrl-Z.
    return text.removesuffix("\x1a"), used_encoding


def is_delimited(content: bytes, text: str) -> bool:
    """Return False if the start of a file, as bytes and as text, may be another format's."""
    is_container = content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE, _MIME_SIGNATURE))
    return not is_container and not re.match(r"\s*<", text)


def parse_content(content: bytes, encoding: str | None, notes: list[str]) -> list[Sheet] | str:
    """Return the sheets of a workbook, or the text of a delimited file."""
    if not content or content.isspace():
        raise ValueError("The file is empty.")
    try:
        if content.startswith(_ZIP_SIGNATURE):
            return _read_archive(content, notes)
        if content.startswith(_XLS_SIGNATURE):
            return read_sheets(content)
        if content.startswith(_MIME_SIGNATURE):
            return read_mhtml(content)
        text, _ = decode_text(content, encoding, notes)
        if re.match(r"\s*<(\?xml|Workbook)", text) and re.search(r"<(\w+:)?Workbook\b", text):
            return read_spreadsheetml(text)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise ValueError(f"It is not a readable workbook: {error}.") from None
    is_html = _HTML_START.match(text) and re.search("(?i)<table", text)
    return read_html(text) if is_html else text
