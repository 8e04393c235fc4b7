import shutil

import pytest
from PIL import Image

from thesis_ml.io import UnreadableImageWarning, csv_content, read_tagged_images

EXPECTED = {"1.jpg": ["polar bear", "snow"], "2.PNG": ["snow"], "café.webp": ["sky"]}
pytestmark = pytest.mark.filterwarnings("error")


def write_images(directory, *names):
    for index, name in enumerate(names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 40 * index).save(directory / name)


def read_tags_by_name(directory, text=None, **options):
    if text is not None:
        write_images(directory, "1.jpg", "2.PNG", "trip/café.webp", "extra.png")
        (directory / "My tags.CSV").write_text(text, encoding="utf-8")
    images, tags = read_tagged_images(directory, **options)
    return {path.name: words for path, words in zip(images, tags, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "file,tags\n1.jpg,Polar  Bear ; SNOW\n2.PNG, snow ;Snow\ntrip/café.webp,sky",
        '\ufefffile;tags\r\n1.JPG;"polar bear, snow"\r\n;\r\n2.png;snow\r\ntrip\\cafe\u0301.webp;sky',
        "1.jpg,polar bear,snow\n2.PNG,snow\ncafé.webp,sky",
        "1.jpg,polar bear;snow;\n2.PNG,snow;\ncafé.webp,sky;",
        "file,tags\n1.jpg,polar bear,snow\n2.PNG,snow\ncafé.webp,sky",
        "Holiday\n\nKeywords\tDate\tImage\npolar bear|snow\t2020\t1\nsnow\t2021\t2\nsky\t2021\tcafé",
        "image,label,label id\n1.jpg,snow,7\n1.jpg,polar bear,8\n2.PNG,snow,7\ncafé.webp,sky,9",
        ",file,Polar Bear,snow,sky\n1,1.jpg,1,1,0\n2,2.PNG,,TRUE,\n3,café.webp,0,0,x",
        "file,tag1,tag2\nC:\\old\\1.jpg,snow,polar bear\n/old/2.PNG,snow,N/A\n/old/trip/café.webp,sky,",
        "file,what\n1.jpg,\"['polar bear', 'snow']\"\n2.PNG,['snow']\ncafé.webp,['sky']\nextra.png,[]",
    ],
)
def test_read_tagged_images_parses_table_layouts(tmp_path, text):
    assert read_tags_by_name(tmp_path, text) == EXPECTED


def test_read_tagged_images_rejects_ambiguous_table(tmp_path):
    text = "file,place,subject\n1.jpg,Oslo,snow sky\n2.PNG,Rome,sky\ncafé.webp,Rome,snow"
    with pytest.raises(ValueError, match=r"My tags\.CSV.*'place', 'subject'"):
        read_tags_by_name(tmp_path, text)
    with pytest.raises(ValueError, match="Spaces seem to separate the tags, as in 'snow sky'"):
        read_tags_by_name(tmp_path, columns="Subject")
    assert read_tags_by_name(tmp_path, columns="Subject", separator=" ")["1.jpg"] == ["sky", "snow"]
    assert read_tags_by_name(tmp_path, columns="Subject", separator=";")["1.jpg"] == ["snow sky"]
    shutil.copy(tmp_path / "My tags.CSV", tmp_path / "other.csv")
    with pytest.raises(ValueError, match="several tables"):
        read_tags_by_name(tmp_path)
    assert read_tags_by_name(tmp_path, table="other.csv", columns=["place"])["1.jpg"] == ["oslo"]


def test_read_tagged_images_rejects_rows_with_extra_cells(tmp_path):
    with pytest.raises(ValueError, match="more cells than the header"):
        read_tags_by_name(tmp_path, "file,tags,year\n1.jpg,snow,sky,2020\n2.PNG,snow,2021")


def test_read_tagged_images_reports_skipped_files(tmp_path):
    write_images(tmp_path, "a/ambiguous.png", "b/ambiguous.png", "valid.png", "untagged.png")
    (tmp_path / "corrupt.png").write_text("not an image")
    table = "file,tags\nmissing.png,x\nambiguous.png,x\nvalid.png,x\ncorrupt.png,x"
    (tmp_path / "tags.csv").write_text(table)
    with pytest.warns(UnreadableImageWarning, match="corrupt.png"):
        result = read_tagged_images(tmp_path)
    assert (
        result.images == [tmp_path / "valid.png"] and tmp_path / "untagged.png" in result.untagged
    )
    assert list(result.unreadable) == ["missing.png", "ambiguous.png", "corrupt.png"]


def test_read_tagged_images_uses_directory_names_and_merges_copies(tmp_path):
    write_images(tmp_path, "Cats/a.png", "cats /b.png", "Trip/Dogs/c.png", "untagged.png")
    shutil.copy(tmp_path / "Cats/a.png", tmp_path / "Trip/a copy.png")
    expected = {"a.png": ["cats", "trip"], "b.png": ["cats"], "c.png": ["dogs", "trip"]}
    assert read_tags_by_name(tmp_path) == expected
    (tmp_path / "budget.csv").write_text("item,cost\nfilm,9")
    with pytest.raises(ValueError, match="table=False"):
        read_tags_by_name(tmp_path)
    assert read_tags_by_name(tmp_path, table=False) == expected


def test_read_tagged_images_round_trips_csv_content(tmp_path):
    write_images(tmp_path, "=a.png")
    rows = [{"file": "=a.png", "tags": "@home; 猫"}]
    (tmp_path / "tags.csv").write_bytes(csv_content(["file", "tags"], rows))
    assert read_tags_by_name(tmp_path) == {"=a.png": ["@home", "猫"]}


def test_read_tagged_images_rejects_empty_or_untagged_directory(tmp_path):
    with pytest.raises(ValueError, match="contains no images"):
        read_tags_by_name(tmp_path)
    write_images(tmp_path, "a.png")
    with pytest.raises(ValueError, match="one subdirectory for each tag"):
        read_tags_by_name(tmp_path)
