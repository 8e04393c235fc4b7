import datetime
import io
import zipfile

import pytest
from openpyxl import Workbook
from table_helpers import get_columns, read_content


def make_workbook(rows, merged_ranges=(), extra_cells=None):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    for reference, value in (extra_cells or {}).items():
        workbook.active[reference] = value
    for reference in merged_ranges:
        workbook.active.merge_cells(reference)
    return workbook


def save_workbook(workbook):
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def read_workbook(directory, workbook, **options):
    table, notes = read_content(directory, save_workbook(workbook), "a.XLSX", **options)
    return get_columns(table), notes


def test_read_table_keeps_typed_cells(tmp_path):
    day = datetime.date(2020, 1, 2)
    rows = [
        ["typed", "text", "mixed", "code", "flag", "day", "large"],
        [1.125, "1,5", 2.375, "007", True, day, 1e16],
        [7.874, "2,5", "1.500", 8, False, datetime.datetime(2020, 1, 2, 3, 4), 2e-9],
    ]
    assert read_workbook(tmp_path, make_workbook(rows))[0] == {
        "typed": [1.125, 7.874],
        "text": [1.5, 2.5],
        "mixed": [2.375, 1500],
        "code": ["007", "8"],
        "flag": [True, False],
        "day": ["2020-01-02", "2020-01-02T03:04:00"],
        "large": [1e16, 2e-9],
    }


@pytest.mark.parametrize("far_cell", [None, "XFD1048576", "A1048576", "ZZ900000"])
def test_read_table_applies_merged_cells_and_ignores_far_cell(tmp_path, far_cell):
    rows = [["Trial"], ["dose", "response"], [None, "early", "late"]]
    rows += [[10, 1, 2], [None, 3, 4], [20, 5, None], [None, 7, 9]]
    merged = ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "A6:A7", "B6:C6"]
    columns, notes = read_workbook(
        tmp_path, make_workbook(rows, merged, far_cell and {far_cell: 1})
    )
    assert columns == {
        "dose": [10, 10, 20, 20],
        "response early": [1, 3, 5, 7],
        "response late": [2, 4, 5, 9],
    }
    assert "row 1 ('Trial" in notes
    assert not far_cell or f"row {far_cell.lstrip('ADFXZ')} ('1')" in notes


def test_read_table_selects_largest_visible_sheet(tmp_path):
    workbook = make_workbook([["About"], ["x"]], extra_cells={"Z99": "y"})
    for name, state, size in [("Data", "visible", 3), ("Lookup", "hidden", 50)]:
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = state
        for row in [[name, "b"], *([k, 5] for k in range(size))]:
            sheet.append(row)
    columns, notes = read_workbook(tmp_path, workbook)
    assert list(columns) == ["Data", "b"] and "'Data', the largest" in notes
    assert "Lookup" in read_workbook(tmp_path, workbook, sheet="Lookup")[0]
    with pytest.raises(ValueError, match="Did you mean 'Data'"):
        read_workbook(tmp_path, workbook, sheet="data")


def test_read_table_leaves_out_notes_of_several_cells(tmp_path):
    rows = [["By", "Ann", None, "draft"], ["name", "role", "age", "team"]]
    rows += [[f"P{k}", "clerk", 30 + k, "blue"] for k in range(4)]
    columns, _ = read_workbook(tmp_path, make_workbook([*rows, [None, None, "checked", "twice"]]))
    assert columns["age"] == [30, 31, 32, 33]


def test_read_table_notes_formulas_without_values(tmp_path):
    assert "no saved value" in read_workbook(tmp_path, make_workbook([["a", "b"], [1, "=A2"]]))[1]


def test_read_table_identifies_workbook_by_content(tmp_path):
    content = bytearray(save_workbook(make_workbook([["a", "b"], [1, 2]])))
    # Some exporters write different times in a member's local and central headers.
    content[zipfile.ZipFile(io.BytesIO(content)).getinfo("xl/workbook.xml").header_offset + 10] ^= 1
    assert get_columns(read_content(tmp_path, bytes(content), "a.csv")[0]) == {"a": [1], "b": [2]}
    with pytest.raises(ValueError, match="not a readable workbook"):
        read_content(tmp_path, bytes(content[:500]), "a.xlsx")


def make_ods():
    def make_cell(value, attributes=""):
        typed = f'o:value-type="float" o:value="{value}"' * isinstance(value, float)
        return f"<t:table-cell {typed} {attributes}><x:p>{value}</x:p></t:table-cell>"

    rows = [
        make_cell("k") + make_cell("x") + make_cell("", 't:number-columns-repeated="16000"'),
        make_cell("a &amp; b", 't:number-rows-spanned="2"') + make_cell(1.125),
        "<t:covered-table-cell/>" + make_cell(2.0),
    ]
    prefix = "urn:oasis:names:tc:opendocument:xmlns"
    content = (
        f'<o:document-content xmlns:o="{prefix}:office:1.0" xmlns:t="{prefix}:table:1.0" '
        f'xmlns:x="{prefix}:text:1.0"><t:table t:name="s">'
        + "".join(f"<t:table-row>{row}</t:table-row>" for row in rows)
        + '<t:table-row t:number-rows-repeated="1000000"><t:table-cell/></t:table-row>'
        + "</t:table></o:document-content>"
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", content)
    return buffer.getvalue()


HTML = "<table><tr><th>k<th>x<tr><td rowspan=2><b>a</b> &amp; b<td>1.125<tr><td>2</table>"
SPREADSHEETML = """<?xml version="1.0"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
 xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="s"><Table>
<Row><Cell><Data ss:Type="String">k</Data></Cell><Cell><Data ss:Type="String">x</Data></Cell></Row>
<Row><Cell ss:MergeDown="1"><Data ss:Type="String">a &amp; b</Data></Cell>
<Cell><Data ss:Type="Number">1.125</Data></Cell></Row>
<Row><Cell ss:Index="2"><Data ss:Type="Number">2</Data></Cell></Row></Table></Worksheet></Workbook>
"""
EXPORTS = {
    "html": f"<html><body><h1>Report</h1><table><tr><td>{HTML}</td></tr></table></body></html>",
    "mhtml": f"MIME-Version: 1.0\nContent-Type: text/html\n\n{HTML}",
    "spreadsheetml": SPREADSHEETML,
    "tsv": "k\tx\na & b\t1.125\na & b\t2\n".encode("utf-16"),
    "ods": make_ods(),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_read_table_reads_export_named_xls(tmp_path, export):
    table, notes = read_content(tmp_path, EXPORTS[export], "a.xls")
    assert get_columns(table) == {"k": ["a & b"] * 2, "x": [1.125, 2]} and not notes
