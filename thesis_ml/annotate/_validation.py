"""Validators for lists of tags, and for the arrays of a loaded estimator."""

from collections.abc import Iterable

type Tags = Iterable[Iterable[str]]

_MAX_TRAINING_IMAGES = 200_000
_MAX_VOCABULARY_SIZE = 10_000


def check_tags(tags: Tags, n_images: int | None = None, name: str = "tags") -> list[list[str]]:
    """Return one list of unique words per image, in input order; a set is sorted."""
    tag_lists = []
    for index, item in enumerate(tags):
        words = list(item) if isinstance(item, Iterable) and not isinstance(item, str) else None
        if words is None or not all(isinstance(word, str) and word for word in words):
            raise ValueError(
                f"{name} must contain one list of words for each image, as in "
                f"[['sky', 'sea'], ['cat']]; got {name}[{index}]={item!r:.80}."
            )
        unique_words = list(dict.fromkeys(map(str, words)))
        tag_lists.append(
            sorted(unique_words) if isinstance(item, set | frozenset) else unique_words
        )
    if n_images is not None and len(tag_lists) != n_images:
        raise ValueError(f"{name} has {len(tag_lists)} lists of words for {n_images} images.")
    return tag_lists


def check_given_tags(given: Tags | None, n_images: int) -> list[list[str]]:
    """Validate the `given` parameter of `predict`; None gives an empty list per image."""
    return check_tags([[]] * n_images if given is None else given, n_images, "given")


def check_training_tags(tags: Tags, n_images: int) -> list[list[str]]:
    """Like `check_tags`; also check the number of tagged images and the vocabulary size."""
    tag_lists = check_tags(tags, n_images)
    n_tagged, vocabulary_size = sum(map(bool, tag_lists)), len(set().union(*tag_lists))
    if n_tagged < 2:
        raise ValueError(f"tags must have words for at least 2 images; got {n_tagged}.")
    if n_tagged > _MAX_TRAINING_IMAGES or vocabulary_size > _MAX_VOCABULARY_SIZE:
        raise ValueError(
            f"tags has {n_tagged:,} tagged images and {vocabulary_size:,} distinct words; the "
            f"limits are {_MAX_TRAINING_IMAGES:,} and {_MAX_VOCABULARY_SIZE:,}. Subsample the "
            "images, or drop the rarest words."
        )
    return tag_lists


def check_attribute_shapes(estimator: object, **expected_shapes: tuple[int, ...]) -> None:
    """Check the shapes of arrays loaded from a file, which kernels index without bounds checks."""
    for name, expected in expected_shapes.items():
        if (actual := getattr(estimator, name).shape) != expected:
            raise ValueError(f"{name} has shape {actual}; expected {expected}")
