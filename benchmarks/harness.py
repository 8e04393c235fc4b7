"""Timing, target reporting and the command line that the benchmark scripts share.

The Python 3.14 peer process imports this module, so it must not import `thesis_ml`.
"""

import argparse
import importlib.util
import os
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

# -P omits the working directory from sys.path, so that PYTHONPATH selects the library under test.
PYTHON_COMMAND = [sys.executable, "-P"]
CLI_COMMAND = [*PYTHON_COMMAND, "-m", "thesis_ml"]
# A function slower than this is called once per round, whatever `repeats` is.
MAX_REPEATED_SECONDS = 0.5
# The unit of ru_maxrss is bytes on macOS and KiB elsewhere.
MAXRSS_PER_GB = 2**30 if sys.platform == "darwin" else 2**20
MEASUREMENT_SCRIPT = """\
import resource, time
{setup}
start_time = time.perf_counter()
{statement}
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


class MissingDataError(Exception):
    """A section requires a data set that is not on this machine, and is skipped."""


def time_call(function, *args, **kwargs):
    """Return the result of the call and its wall time in seconds."""
    start_time = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start_time


def measure_best_times(*functions, min_seconds=2.0, repeats=5):
    """Return each function's minimum wall time, interleaving them so that noise affects all."""
    best_times, deadline = [float("inf")] * len(functions), time.perf_counter() + min_seconds
    while True:
        for index, function in enumerate(functions):
            for _ in range(repeats):
                best_times[index] = min(best_times[index], time_call(function)[1])
                if best_times[index] > MAX_REPEATED_SECONDS:
                    break
        if time.perf_counter() > deadline:
            return best_times


def run_command(*arguments, **options):
    """Return the standard output of a command; raise RuntimeError if its exit status is not 0."""
    command = list(map(str, arguments))
    process = subprocess.run(command, capture_output=True, text=True, **options)
    if process.returncode:
        raise RuntimeError(
            f"{command} exited with status {process.returncode}:\n{process.stdout}{process.stderr}"
        )
    return process.stdout


def time_command(*arguments, **options):
    """Return the wall time of a command in seconds."""
    return time_call(run_command, *arguments, **options)[1]


def measure_in_subprocess(setup, statement, **environment):
    """Return the seconds that `statement` takes in a new interpreter, and its peak memory in GB.

    A child process inherits its parent's peak memory, so measure before allocating much.
    """
    script = MEASUREMENT_SCRIPT.format(setup=setup, statement=statement)
    output = run_command(*PYTHON_COMMAND, "-c", script, env=os.environ | environment)
    seconds, max_rss = map(float, output.split())
    return seconds, max_rss / MAXRSS_PER_GB


def get_peak_memory_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_GB


def measure_interrupt_latency(function, delay):
    """Return the seconds from a SIGINT, sent after `delay` seconds, until `function` exits."""
    # Background jobs inherit SIG_IGN, under which `function` would never be interrupted.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
    start_time = time.perf_counter()
    timer.start()
    try:
        function()
    except KeyboardInterrupt:
        pass
    finally:
        latency = time.perf_counter() - start_time - delay
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    if latency < 0:
        raise RuntimeError(f"The call returned before SIGINT was sent at delay={delay!r} s.")
    return latency


def get_library_root():
    """Return the checkout from which `thesis_ml` is imported."""
    return Path(importlib.util.find_spec("thesis_ml").origin).parents[1]


def find_data_directory(name):
    """Return ``$THESIS_ML_DATA/name`` if it is a directory, else None."""
    root = os.environ.get("THESIS_ML_DATA")
    if root and (directory := Path(root, name).expanduser()).is_dir():
        return directory
    return None


class Report:
    """Prints one line per measurement: status, value, target and name."""

    def __init__(self):
        self.statuses = []

    def record(self, name, value, unit="", *, minimum=None, maximum=None):
        """Print `value` beside its inclusive bounds. NaN misses any bound."""
        bounds = {"≥": minimum, "≤": maximum}
        target = ", ".join(
            f"{sign} {bound:.5g}{unit}" for sign, bound in bounds.items() if bound is not None
        )
        is_met = (minimum is None or value >= minimum) and (maximum is None or value <= maximum)
        status = ("met" if is_met else "MISSED") if target else ""
        self.add_row(status, name, f"{value:.5g}{unit}", f"target {target}" if target else "")

    def add_row(self, status, name, value="", target=""):
        self.statuses.append(status)
        print(f"  {status:<7} {value:>12}  {target:<20} {name}", flush=True)

    def summarize_statuses(self):
        """Print the totals and return the exit status."""
        met, missed, failed, skipped = map(
            self.statuses.count, ("met", "MISSED", "FAILED", "SKIPPED")
        )
        print(f"Targets: {met} met, {missed} missed. Failed: {failed}. Skipped: {skipped}.")
        return int(missed + failed > 0)


def create_parser(description):
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def run_sections(parser, sections, optional=()):
    """Run the sections named on the command line, in the order of `sections`, and exit.

    `sections` maps a name to ``function(report, arguments)``. Those in `optional` run only when
    named. The exit status is 1 if a target is missed or a section raises.
    """
    parser.add_argument(
        "sections", nargs="*", choices=list(sections), metavar="SECTION", help="%(choices)s"
    )
    arguments, report = parser.parse_args(), Report()
    selected = arguments.sections or sections.keys() - optional
    script_name = Path(sys.argv[0]).name
    print(f"{script_name}: thesis_ml from {get_library_root()}")
    for name in filter(selected.__contains__, sections):
        print(f"\n[{script_name} {name}]", flush=True)
        start_time = time.perf_counter()
        try:
            sections[name](report, arguments)
        except MissingDataError as error:
            report.add_row("SKIPPED", f"{name}: {error}")
        except Exception as error:
            traceback.print_exc()
            report.add_row("FAILED", f"{name}: {type(error).__name__}")
        print(f"[{script_name} {name}: {time.perf_counter() - start_time:.0f} s]", flush=True)
    sys.exit(report.summarize_statuses())
