import json
from pathlib import Path

import pytest
from helpers import write_notebook

from thesis_ml.handbook import Claim, load_claims
from thesis_ml.handbook.cli import main
from thesis_ml.handbook.notebooks import catalog


def test_claim_rejects_unknown_verdict():
    with pytest.raises(ValueError, match="Unknown verdict 'yes'"):
        Claim("Table 1", "claimed", "measured", "yes")


def test_load_claims_reads_reported_claims(working_directory, monkeypatch):
    source = (
        "from thesis_ml.handbook import Claim, report_claims\n"
        "report_claims(Claim('A', '|x|', '1', 'in part'), Claim('B', 'y', '2', 'untested', 'make'))"
    )
    assert main(["run", write_notebook("01-a.ipynb", "", source)]) == 0
    Path("runs/01-a").rename("notebooks")
    monkeypatch.setattr(catalog, "ROOT", working_directory)
    assert load_claims().to_numpy().tolist() == [
        ["A", "|x|", "1", "in part", "thesis-ml run a"],
        ["B", "y", "2", "untested", "make"],
    ]
    (output,) = json.loads(Path("notebooks/01-a.ipynb").read_text())["cells"][1]["outputs"]
    assert r"| A | \|x\| | 1 | **in part** |" in "".join(output["data"]["text/markdown"])
