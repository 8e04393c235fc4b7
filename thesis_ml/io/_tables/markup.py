"""Read the spreadsheet formats that calamine lacks, or reads without their merged cells."""

import email
import email.policy
import itertools
from xml.etree import ElementTree

from bs4 import BeautifulSoup, PageElement, Tag

from thesis_ml.io._tables.cells import Cell, check_cell_count
from thesis_ml.io._tables.sheets import Sheet

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_TABLE_TAGS = ("tr", "td", "th")
# The limits of the HTML standard.
_MAX_ROWSPAN, _MAX_COLSPAN = 65534, 1000


def _format_timestamp(text: str) -> str:
    return text.removesuffix(".000").removesuffix("T00:00:00")


def _read_ods_value(cell: ElementTree.Element) -> Cell:
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            return float(cell.get(f"{_OFFICE}value", "nan"))
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value") == "true"
        case "date":
            return _format_timestamp(cell.get(f"{_OFFICE}date-value", ""))
    for space in cell.iter(f"{_TEXT}s"):
        space.text = " " * min(int(space.get(f"{_TEXT}c", 1)), 1000)
    return "\n".join("".join(line.itertext()) for line in cell.findall(f"{_TEXT}p")).strip()


def read_ods(content: bytes) -> list[Sheet]:
    """Return the sheets in the ``content.xml`` of an OpenDocument spreadsheet."""
    root, sheets, cell_count = ElementTree.fromstring(content), [], 0
    hidden_styles = {
        style.get(f"{_STYLE}name")
        for style in root.iter(f"{_STYLE}style")
        if any(properties.get(f"{_TABLE}display") == "false" for properties in style)
    }
    for table in root.iter(f"{_TABLE}table"):
        is_visible = table.get(f"{_TABLE}style-name", "") not in hidden_styles
        sheet, row = Sheet(table.get(f"{_TABLE}name", ""), is_visible), 0
        for cells in table.iter(f"{_TABLE}table-row"):
            rows = range(row, row + int(cells.get(f"{_TABLE}number-rows-repeated", 1)))
            row, column = rows.stop, 0
            for cell in cells:
                columns = range(
                    column, column + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                )
                column = columns.stop
                if (value := _read_ods_value(cell)) == "":
                    continue
                check_cell_count(cell_count := cell_count + len(rows) * len(columns))
                height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
                width = int(cell.get(f"{_TABLE}number-columns-spanned", 1))
                for position in itertools.product(rows, columns):
                    sheet.set_cell(*position, value, (height, width))
        sheets.append(sheet)
    return sheets


def _read_spreadsheetml_value(cell: ElementTree.Element) -> Cell:
    data = cell.find(f"{_SS}Data")
    if data is None or not (text := "".join(data.itertext()).strip()):
        return ""
    match data.get(f"{_SS}Type"):
        case "Number":
            return float(text)
        case "Boolean":
            return text == "1"
        case "DateTime":
            return _format_timestamp(text)
    return text


def read_spreadsheetml(text: str) -> list[Sheet]:
    """Return the sheets of an Excel 2003 XML workbook."""
    sheets = []
    for worksheet in ElementTree.fromstring(text.lstrip()).iter(f"{_SS}Worksheet"):
        is_visible = "Hidden" not in worksheet.findtext(".//{*}Visible", "")
        sheet, row = Sheet(worksheet.get(f"{_SS}Name", ""), is_visible), 0
        # Indices count from 1, and are given only after a gap.
        for cells in worksheet.iter(f"{_SS}Row"):
            row, column = int(cells.get(f"{_SS}Index", row + 1)), 0
            for cell in cells.iter(f"{_SS}Cell"):
                column = int(cell.get(f"{_SS}Index", column + 1))
                down, across = (
                    int(cell.get(f"{_SS}Merge{axis}", 0)) for axis in ("Down", "Across")
                )
                value = _read_spreadsheetml_value(cell)
                sheet.set_cell(row - 1, column - 1, value, (down + 1, across + 1))
                column += across
        sheets.append(sheet)
    return sheets


def _parse_span(attribute: object, maximum: int) -> int:
    return min(max(int(str(attribute)), 1), maximum) if str(attribute).isdecimal() else 1


def _is_cell_content(element: PageElement) -> bool:
    return not (isinstance(element, Tag) and element.name in _TABLE_TAGS)


def read_html(text: str) -> list[Sheet]:
    """Return each innermost table of an HTML page as a sheet called "table 1", "table 2"..."""
    sheets: list[Sheet] = []
    for table in BeautifulSoup(text, "html.parser").find_all("table"):
        if table.table:
            continue
        sheet, row, column = Sheet(f"table {len(sheets) + 1}"), -1, 0
        next_free_row: dict[int, int] = {}
        for line_break in table.find_all("br"):
            line_break.replace_with("\0")
        # End tags are optional, and this parser then nests the cells: go by document order.
        for tag in table.find_all(_TABLE_TAGS):
            if tag.name == "tr":
                row, column = row + 1, 0
                continue
            while next_free_row.get(column, -1) > row:
                column += 1
            height = _parse_span(tag.get("rowspan"), _MAX_ROWSPAN)
            width = _parse_span(tag.get("colspan"), _MAX_COLSPAN)
            parts = itertools.takewhile(_is_cell_content, tag.children)
            value = " ".join("".join(part.get_text() for part in parts).split())
            sheet.set_cell(row, column, value.replace("\0", "\n").strip(), (height, width))
            next_free_row |= dict.fromkeys(range(column, column + width), row + height)
            column += width
        sheets.append(sheet)
    return sheets


def read_mhtml(content: bytes) -> list[Sheet]:
    """Return the tables of a single-file web page."""
    parts = email.message_from_bytes(content, policy=email.policy.default).walk()
    return read_html("".join(p.get_content() for p in parts if p.get_content_type() == "text/html"))
