from collections import Counter

import numpy as np
import pytest
from helpers import ROOT

from thesis_ml.datasets import load, write_example_folders
from thesis_ml.io import read_image, read_tagged_images


def test_load_clipart_sample_properties():
    dataset = load("clipart")
    assert (ROOT / "thesis_ml/datasets/images/clipart.zip").stat().st_size <= 5e6
    assert (
        len(dataset.data[dataset.train]) + len(dataset.data[dataset.test])
        == len(dataset.groups)
        > 3000
    )
    assert (
        max(max(image.shape) for image in dataset.data) == 96 and "public domain" in dataset.DESCR
    )
    assert (
        all(dataset.target)
        and min(Counter(word for words in dataset.target for word in words).values()) >= 12
    )
    tag_set_counts = Counter(map(tuple, dataset.target))
    has_frequent_tag_set = np.array(
        [tag_set_counts[tuple(words)] >= 25 for words in dataset.target]
    )
    assert (
        abs(has_frequent_tag_set[dataset.train].mean() - has_frequent_tag_set[dataset.test].mean())
        < 0.05
    )
    assert len({image.tobytes() for image in dataset.data}) == len(dataset.data)
    assert (dataset.train, dataset.test) == (slice(0, 2756), slice(2756, 3444))


def test_write_example_folders_round_trip(tmp_path):
    dataset = load("clipart")
    tagged_directory, new_directory = write_example_folders(tmp_path, 40, 1)
    (new_path,) = new_directory.iterdir()
    assert np.array_equal(read_image(new_path), dataset.data[-1])
    images, tags = read_tagged_images(tagged_directory)
    assert tags == dataset.target[:40] and np.array_equal(read_image(images[39]), dataset.data[39])


@pytest.mark.parametrize(("n_tagged", "n_new"), [(3444, 1), (-1, 5), (5, -1)])
def test_write_example_folders_rejects_invalid_counts(tmp_path, n_tagged, n_new):
    with pytest.raises(ValueError, match=r"n_(tagged|new) must be"):
        write_example_folders(tmp_path, n_tagged, n_new)
    assert not list(tmp_path.iterdir())
