"""The benchmark harness: target reporting, exit status and the peer process."""

import importlib
import math
import operator
import signal
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("harness")


@pytest.fixture
def peer_process(harness):
    module = importlib.import_module("peer_process")
    module.start_server.cache_clear()
    return module


@pytest.mark.parametrize(
    ("value", "bounds", "expected_row", "expected_exit_status"),
    [
        (2, {"minimum": 2}, "met 2× target ≥ 2× ratio", 0),
        (1.9, {"minimum": 2}, "MISSED 1.9× target ≥ 2× ratio", 1),
        (0, {"maximum": 0}, "met 0× target ≤ 0× ratio", 0),
        (1, {"maximum": 0}, "MISSED 1× target ≤ 0× ratio", 1),
        (math.nan, {"maximum": 1}, "MISSED nan× target ≤ 1× ratio", 1),
        (3, {}, "3× ratio", 0),
    ],
)
def test_report_prints_target(harness, capsys, value, bounds, expected_row, expected_exit_status):
    report = harness.Report()
    report.record("ratio", value, "×", **bounds)
    assert capsys.readouterr().out.split() == expected_row.split()
    assert report.summarize_statuses() == expected_exit_status


@pytest.mark.parametrize(
    ("arguments", "expected_summary", "expected_exit_status"),
    [
        ([], "1 met, 0 missed. Failed: 1. Skipped: 1.", 1),
        (["passes", "skips"], "1 met, 0 missed. Failed: 0. Skipped: 1.", 0),
        (["misses"], "0 met, 1 missed. Failed: 0. Skipped: 0.", 1),
    ],
)
def test_run_sections_exit_status(
    harness, monkeypatch, capsys, arguments, expected_summary, expected_exit_status
):
    def raise_missing_data(report, _):
        raise harness.MissingDataError("requires data")

    sections = {
        "raises": lambda report, _: 1 / 0,
        "skips": raise_missing_data,
        "passes": lambda report, _: report.record("time", 1, maximum=2),
        "misses": lambda report, _: report.record("time", 3, maximum=2),
    }
    monkeypatch.setattr(sys, "argv", ["script.py", *arguments])
    with pytest.raises(SystemExit) as exit_info:
        harness.run_sections(harness.create_parser(""), sections, optional={"misses"})
    assert exit_info.value.code == expected_exit_status
    assert expected_summary in capsys.readouterr().out


def test_measure_interrupt_latency_with_sigint_ignored(harness):
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        assert harness.measure_interrupt_latency(lambda: time.sleep(20), delay=0.05) < 10
        assert signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def test_measure_interrupt_latency_rejects_early_return(harness):
    with pytest.raises(RuntimeError, match="delay=30"):
        harness.measure_interrupt_latency(lambda: None, delay=30)


def test_call_in_peer_process_recovers_from_errors_and_output(peer_process, monkeypatch):
    monkeypatch.setenv("THESIS_ML_PEER_PYTHON", sys.executable)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        peer_process.call_in_peer_process(operator.truediv, 1, 0)
    assert peer_process.call_in_peer_process(print, "output " * 5000) is None
    assert peer_process.call_in_peer_process(operator.add, 2, 3) == 5


def test_call_in_peer_process_without_environment(peer_process, monkeypatch, tmp_path):
    monkeypatch.setenv("THESIS_ML_PEER_PYTHON", str(tmp_path / "python"))
    with pytest.raises(FileNotFoundError, match="make peers"):
        peer_process.call_in_peer_process(operator.add, 2, 3)
