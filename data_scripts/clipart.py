"""Rebuild the bundled clip-art sample from Debian's copy of the Open Clip Art Library.

    python data_scripts/clipart.py                   # fetches it with apt-get download (160 MB)
    python data_scripts/clipart.py --library DIR     # or reads /usr/share/openclipart

With the same version of Pillow, the output is the same, byte for byte.
"""

import argparse
import hashlib
import html
import io
import json
import re
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

from debian_packages import extract_packages
from PIL import Image

from thesis_ml.io import write_atomically
from thesis_ml.io.images import read_image

OUTPUT_PATH = Path(__file__).parents[1] / "thesis_ml" / "datasets" / "images" / "clipart.zip"
THUMBNAIL_SIZE, WEBP_QUALITY = 96, 70
MAX_IMAGES_PER_TAG_SET, MIN_IMAGES_PER_WORD = 25, 12
# Keywords that the library's software added, or that do not describe the image.
STOP_WORDS = {"unsorted", "hash", "clipart", "clip", "art", "architetto francesco rollandin"}


def extract_metadata(svg: str, element_tag: str, item_tag: str) -> list[str]:
    """Return the text of each `item_tag` in `element_tag`. Many files are not well-formed XML."""
    match = re.search(rf"(?s)<{element_tag}>(.*?)</{element_tag}>", svg)
    items = re.findall(rf"<{item_tag}>([^<]*)</{item_tag}>", match[1] if match else "")
    return [" ".join(html.unescape(text).split()) for text in items]


def extract_artist(svg: str, canonical_names: dict[frozenset, str]) -> str:
    """Return the artist's name without e-mail addresses, in the first spelling encountered."""
    credit = next(iter(extract_metadata(svg, "dc:creator", "dc:title")), "")
    name = re.sub(r"\S+@\S+", "", credit).strip(" -") or credit.partition("@")[0] or "unknown"
    name = name.removeprefix("mailto:")
    return canonical_names.setdefault(frozenset(name.lower().split()) - {"architetto"}, name)


def build_catalog(library_directory: Path) -> list[dict]:
    """Return the name, artist and tags of every image, shuffled by the hash of the name."""
    entries, canonical_names = [], {}
    for path in sorted((library_directory / "svg").rglob("*.svg")):
        name = path.relative_to(library_directory / "svg").with_suffix("").as_posix()
        if path.is_symlink() or not (library_directory / "png" / f"{name}.png").is_file():
            continue
        svg = path.read_text(encoding="utf-8", errors="replace")
        words = {word.lower() for word in extract_metadata(svg, "dc:subject", "rdf:li")}
        tags = sorted(word for word in words - STOP_WORDS if re.fullmatch(r"[a-z][a-z_ -]+", word))
        entries.append({"name": name, "artist": extract_artist(svg, canonical_names), "tags": tags})
    return sorted(entries, key=lambda entry: hashlib.sha256(entry["name"].encode()).digest())


def encode_thumbnail(path: Path) -> bytes | None:
    """Return a WebP thumbnail on white, or None if the image is blank or too large to decode."""
    try:
        with Image.open(path) as image:
            drawing = image.convert("RGBA")
    except Image.DecompressionBombError:
        return None
    # Crop to the bounding box: many drawings occupy a small part of a transparent page.
    pixels = read_image(drawing.crop(drawing.getbbox()), THUMBNAIL_SIZE)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "WEBP", quality=WEBP_QUALITY)
    return buffer.getvalue() if pixels.min() < pixels.max() else None


def select_images(library_directory: Path) -> list[tuple[dict, bytes]]:
    entries_by_thumbnail, tag_set_counts = {}, Counter()
    for entry in build_catalog(library_directory):
        tags = tuple(entry["tags"])
        if tags and tag_set_counts[tags] < MAX_IMAGES_PER_TAG_SET:
            thumbnail = encode_thumbnail(library_directory / "png" / f"{entry['name']}.png")
            if thumbnail and thumbnail not in entries_by_thumbnail:
                entries_by_thumbnail[thumbnail] = entry
                tag_set_counts[tags] += 1
    word_counts = Counter(word for entry in entries_by_thumbnail.values() for word in entry["tags"])
    for entry in entries_by_thumbnail.values():
        entry["tags"] = [word for word in entry["tags"] if word_counts[word] >= MIN_IMAGES_PER_WORD]
    selection = [
        (entry, thumbnail) for thumbnail, entry in entries_by_thumbnail.items() if entry["tags"]
    ]
    # Reshuffle: large series reach MAX_IMAGES_PER_TAG_SET early, and would miss the test set.
    return sorted(
        selection, key=lambda pair: hashlib.sha256(pair[0]["name"][::-1].encode()).digest()
    )


def main() -> None:
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--library", type=Path, help="a directory that contains png/ and svg/")
    parser.add_argument("--out", type=Path, default=OUTPUT_PATH, help="the output file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        library_directory = arguments.library
        if library_directory is None:
            extract_packages(["openclipart-png", "openclipart-svg"], Path(temporary_directory))
            library_directory = Path(temporary_directory, "usr/share/openclipart")
        selection = select_images(library_directory)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        index_json = json.dumps([entry for entry, _ in selection])
        archive.writestr(zipfile.ZipInfo("index.json"), index_json, zipfile.ZIP_DEFLATED)
        for index, (_, thumbnail) in enumerate(selection):
            archive.writestr(zipfile.ZipInfo(f"{index}.webp"), thumbnail)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(arguments.out, buffer.getvalue())
    print(f"{len(selection)} images in {buffer.tell() / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
