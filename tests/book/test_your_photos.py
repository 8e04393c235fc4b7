import pandas as pd
from helpers import read_printed_text
from image_helpers import make_tagged_stripes
from PIL import Image

from thesis_ml.handbook.cli import main


def test_your_photos_trains_tags_and_reloads_without_modifying_input(tmp_path):
    for index, (pixels, words) in enumerate(zip(*make_tagged_stripes([4, 8, 12]), strict=True)):
        (color,) = set(words) - {"across", "down"}
        directory = tmp_path / "photos" / ("new" if index >= 12 else f"sorted/={color}")
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(directory / f"{index}.JPG")
    (tmp_path / "photos/new/broken.png").write_text("not an image")

    def stat_input_files():
        paths = (tmp_path / "photos").rglob("*")
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}

    def run_workbook(output_name, parameter, value):
        arguments = ["-p", parameter, value, "-p", "untagged", tmp_path / "photos/new"]
        arguments += ["--out", tmp_path / output_name]
        assert main(["run", "your-photos", *map(str, arguments)]) == 0
        (table_path,) = (tmp_path / output_name).rglob("photo-tags.csv")
        return pd.read_csv(table_path, keep_default_na=False)

    initial_stats = stat_input_files()
    predictions = run_workbook("a", "tagged", tmp_path / "photos/sorted")
    expected_tags = [f"'={color}" for color in ("red", "green", "blue") for _ in range(2)]
    assert predictions["tags"].tolist() == [*expected_tags, ""]
    assert "Could not read broken.png" in read_printed_text(next((tmp_path / "a").rglob("*.ipynb")))
    annotator_path = next((tmp_path / "a").rglob("*.annotator"))
    assert run_workbook("b", "annotator", annotator_path).equals(predictions)
    assert stat_input_files() == initial_stats
