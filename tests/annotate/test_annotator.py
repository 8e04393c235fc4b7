import numpy as np
import pytest
from image_helpers import make_tagged_stripes
from PIL import Image
from sklearn.base import clone

from thesis_ml._core import parallel
from thesis_ml.annotate import CPAM, Annotator, _annotator
from thesis_ml.io import UnreadableImageWarning

IMAGES, TAGS = make_tagged_stripes([4, 8, 12])
TEST_IMAGES, TEST_TAGS = make_tagged_stripes([6])


@pytest.fixture(scope="module")
def model():
    return Annotator(CPAM(16), "svia").fit(IMAGES, TAGS)


@pytest.mark.parametrize("features", ["rich", "cpam"])
@pytest.mark.parametrize("tagger", ["kernel", "svia", "neighbours"])
def test_annotator_learns_and_round_trips_with_each_step_pair(features, tagger, tmp_path):
    model = Annotator(features, tagger).fit(IMAGES, TAGS)
    assert [sorted(words) for words in model.predict(TEST_IMAGES, 2)] == TEST_TAGS
    model.save(tmp_path / "new_directory" / "a")
    loaded = Annotator.load(tmp_path / "new_directory" / "a")
    assert (
        loaded.predict(TEST_IMAGES)
        == model.predict(TEST_IMAGES)
        == [model.predict([image])[0] for image in TEST_IMAGES]
    )
    assert loaded.explain(TEST_IMAGES[0], "red").equals(model.explain(TEST_IMAGES[0], "red"))
    assert loaded.held_out_scores(2).as_dict() == model.held_out_scores(2).as_dict()
    assert loaded.to_bytes() == model.to_bytes() == clone(loaded).fit(IMAGES, TAGS).to_bytes()


@pytest.mark.parametrize("tagger", ["kernel", "svia", "neighbours"])
def test_annotator_predicts_most_frequent_word_for_identical_images(tagger):
    model = Annotator(tagger=tagger).fit(IMAGES[:1] * 4, [["b"], ["b"], ["b"], ["a"]])
    assert model.predict(TEST_IMAGES[3:4], 1) == [["b"]]


def test_annotator_skips_and_reports_unreadable_files(model, tmp_path):
    valid, corrupt = tmp_path / "valid.png", tmp_path / "corrupt.png"
    Image.fromarray(TEST_IMAGES[0]).save(valid)
    corrupt.write_bytes(valid.read_bytes()[:60])
    with pytest.warns(UnreadableImageWarning, match="corrupt.png"):
        refitted = clone(model).fit(
            [corrupt, TEST_IMAGES[1], valid, *IMAGES], [["skipped"], [], ["red"], *TAGS]
        )
        assert model.predict([corrupt, valid, corrupt], given=[[], [], ["x"]]) == [
            [],
            *model.predict(TEST_IMAGES[:1]),
            ["x"],
        ]
        assert model.rank([corrupt, TEST_IMAGES[5], valid], "red").tolist() == [2, 1]
    assert "skipped" not in refitted.words_
    assert refitted.explain(valid, "red").loc[0, ["row", "name"]].tolist() == [
        2,
        f"{tmp_path.name}/valid.png",
    ]
    with pytest.raises(ValueError, match=r"corrupt\.png"):
        model.explain(corrupt, "red")


def test_annotator_is_independent_of_thread_count_and_global_random_state(model, monkeypatch):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    monkeypatch.setattr(parallel, "_MIN_COST_PER_THREAD", 1)
    for n_threads in (1, 3):
        monkeypatch.setattr(parallel, "get_thread_count", lambda count=n_threads: count)
        assert clone(model).fit(IMAGES, TAGS).to_bytes() == model.to_bytes()
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_annotator_is_independent_of_batch_size(model, monkeypatch):
    words, ranking = model.predict(TEST_IMAGES), model.rank(TEST_IMAGES, "red")
    monkeypatch.setattr(_annotator, "_IMAGES_PER_BATCH", 4)
    assert model.predict(TEST_IMAGES) == words
    assert np.array_equal(model.rank(TEST_IMAGES, "red"), ranking)
    assert model.predict([]) == [] and model.rank([], "red").size == 0
