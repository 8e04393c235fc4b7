import csv

import numpy as np
from helpers import COMMAND, read_printed_text, run_process

HEADER = "Nr;Name;$°C$;Größe $^$"


def write_export(path, rows):
    lines = ["Messwerte", "", HEADER, *map(";".join, rows)]
    path.write_bytes(content := "\r\n".join(lines).encode("cp1252"))
    return content


def read_result(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter=";"))


def test_your_table_labels_german_export_and_reuses_model(tmp_path):
    values = np.random.default_rng(0).normal(np.arange(80)[:, None] % 2 * [-9, 9000], [1, 1000])
    rows = [
        [f"{i:03}", f"Zoë {i}", f"{a:.2f}".replace(".", ","), f"{b:.0f}"]
        for i, (a, b) in enumerate(values)
    ]
    rows[0][1], rows[1][3], rows[2][2:] = "=1+1", "n/a", ["", ""]
    content = write_export(tmp_path / "my data.CSV", rows)
    write_export(tmp_path / "new.csv", [rows[4], rows[5], ["099", "Bo", "512,5", "100"]])

    command = [*COMMAND, "run", "your-table", "-p", "table"]
    process = run_process(*command, "my data.CSV", "-p", "new_table", "new.csv", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "my data.CSV").read_bytes() == content
    assert "row 1 ('Messwerte')" in read_printed_text(tmp_path / "runs/your-table/your-table.ipynb")
    results = tmp_path / "runs/your-table/results"
    header, *written = read_result(results / "my data-clusters.csv")
    rows[0][1] = "'=1+1"
    assert header[4:] == ["cluster", "outlier", "outlier score", "outlier reason"]
    assert [row[:4] for row in written] == rows and written[2][4:] == [""] * 4
    assert [row[4] for row in written] == ["1", "0", "", "0"] + ["1", "0"] * 38
    _, *new_rows = read_result(results / "new-clusters.csv")
    assert new_rows[:2] == written[4:6]
    assert new_rows[2][5] == "True" and new_rows[2][7].startswith("$°C$ 512.5, usually -")

    model_path = results / "my data.model"
    process = run_process(*command, "new.csv", "-p", "saved_model", model_path, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert read_result(tmp_path / "runs/your-table-2/results/new-clusters.csv")[1:] == new_rows


def test_your_table_wrong_path_names_searched_directory(tmp_path):
    process = run_process(*COMMAND, "run", "your-table", "-p", "table", "absent.csv", cwd=tmp_path)
    assert (
        process.returncode != 0
        and f"table='absent.csv' was not found in {tmp_path}." in process.stderr
    )
