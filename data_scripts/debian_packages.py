"""Download and extract Debian packages without installing them."""

import subprocess
from pathlib import Path


def extract_packages(packages: list[str], output_directory: Path) -> None:
    subprocess.run(["apt-get", "download", *packages], cwd=output_directory, check=True)
    for archive in output_directory.glob("*.deb"):
        subprocess.run(["dpkg", "-x", archive, output_directory], check=True)
