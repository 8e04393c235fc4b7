"""The ``thesis-ml`` command, and the functions with which notebooks record results."""

# Lazy, so that the command starts without its heavy dependencies.
lazy from thesis_ml.handbook.coursework.checks import check_close, from_scratch
lazy from thesis_ml.handbook.coursework.personalization import derive_seed
lazy from thesis_ml.handbook.notebooks.claims import (
    Claim,
    load_claims,
    report_claims,
    show_claims,
    verdict,
)
lazy from thesis_ml.handbook.notebooks.recording import record
lazy from thesis_ml.handbook.sweep.results import load_sweep
lazy from thesis_ml.handbook.sweep.summary import summarize

__all__ = [
    "Claim",
    "check_close",
    "derive_seed",
    "from_scratch",
    "load_claims",
    "load_sweep",
    "record",
    "report_claims",
    "show_claims",
    "summarize",
    "verdict",
]
