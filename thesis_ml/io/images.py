"""Find image files, and decode them to upright RGB arrays."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from thesis_ml._core.parallel import run_in_chunks

type ImageLike = str | os.PathLike | np.ndarray | Image.Image
type Size = tuple[int, int]  # (width, height), as in Pillow

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
# Unsupported formats are listed so that they are reported as unreadable, not silently ignored.
_SUFFIXES |= {".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
_MAX_IMAGES = 1_000_000
_MAX_NAMES_IN_WARNING = 50
# In the multiply-adds that `run_in_chunks` counts: about a millisecond.
_COST_PER_IMAGE = 1e7


class UnreadableImageError(ValueError):
    """The file `name` cannot be decoded as an image; `reason` is the cause."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.reason}."


class UnreadableImageWarning(UserWarning):
    """Some image files were skipped because they cannot be read.

    Parameters
    ----------
    reasons : dict of str to str
        The cause for each file name. Stored as the attribute ``reasons``.
    """

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        lines = [f"\n  {name}: {reason}" for name, reason in self.reasons.items()]
        listing = "".join(lines[:_MAX_NAMES_IN_WARNING])
        ellipsis = "\n  ..." if len(lines) > _MAX_NAMES_IN_WARNING else ""
        return f"Skipped {len(lines)} unreadable file(s):{listing}{ellipsis}"


def is_image_name(name: str) -> bool:
    """Return whether `name` has an image file suffix, ignoring case."""
    return name[name.rfind(".") :].lower() in _SUFFIXES


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is hidden, an Office lock file, or archiver or NAS metadata."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def find_images(folder: str | os.PathLike) -> list[Path]:
    """List the image files in a directory and its subdirectories.

    Files are selected by suffix and are not opened. Hidden files and directories are skipped.
    Symbolic links are followed, unless they form a cycle.

    Parameters
    ----------
    folder : str or path-like
        The directory to search.

    Returns
    -------
    list of Path
        The image files, sorted.

    Raises
    ------
    ValueError
        If `folder` is not a directory, or contains more than 1,000,000 images.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     for name in ["b.JPG", "a.png", ".hidden.png", "notes.txt"]:
    ...         Path(directory, name).touch()
    ...     [path.name for path in find_images(directory)]
    ['a.png', 'b.JPG']
    """
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise ValueError(f"folder={str(folder)!r} is not a directory.")
    paths: list[Path] = []
    visited_targets = {root.resolve()}
    for parent_name, directory_names, file_names in os.walk(root, followlinks=True):
        parent = Path(parent_name)
        # A link to an ancestor directory would otherwise be followed indefinitely.
        if parent != root and parent.is_symlink():
            target = parent.resolve()
            if target in visited_targets or parent.parent.resolve().is_relative_to(target):
                directory_names.clear()
                continue
            visited_targets.add(target)
        directory_names[:] = sorted(name for name in directory_names if not is_ignored_name(name))
        paths += [
            parent / name
            for name in file_names
            if is_image_name(name) and not is_ignored_name(name)
        ]
        if len(paths) > _MAX_IMAGES:
            raise ValueError(f"folder={str(folder)!r} exceeds the limit of {_MAX_IMAGES:,} images.")
    return sorted(paths)


def limit_size(size: Size, max_side: int) -> Size:
    """Scale `size` down, keeping its aspect ratio, so that neither side exceeds `max_side`."""
    scale = min(1, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def read_image(image: ImageLike, size: int | Callable[[Size], Size] | None = None) -> np.ndarray:
    """Convert an image to an 8-bit RGB array, applying its EXIF orientation.

    Parameters
    ----------
    image : path-like, array-like or PIL.Image.Image
        A JPEG, PNG, WebP, TIFF, BMP or GIF file; or an array of grayscale, RGB or RGBA pixels, as
        integers from 0 to 255, ``uint16``, or floats from 0 to 1. Transparency is composited on
        white.
    size : int or callable, optional
        The maximum side length, or a function from the stored (width, height) to the target size.
        A large JPEG is then decoded at reduced size, which is several times faster.

    Returns
    -------
    ndarray of shape (height, width, 3) and dtype uint8
        The pixels.

    Raises
    ------
    UnreadableImageError
        If a file is missing, corrupt, in another format, or over Pillow's 179 megapixels.
    ValueError
        If an array has an unsupported shape, dtype or value range.

    Examples
    --------
    >>> read_image(np.ones((300, 600)), 100).shape
    (50, 100, 3)
    """

    def get_target_size(source_size: Size) -> Size:
        if callable(size):
            return size(source_size)
        return limit_size(source_size, size or max(source_size))

    if isinstance(image, Image.Image):
        return _convert_to_rgb_array(image, get_target_size)
    if not isinstance(image, str | os.PathLike):
        array = _convert_to_uint8(_check_image_array(image))
        if array.shape[2:] == (3,) and get_target_size(array.shape[1::-1]) == array.shape[1::-1]:
            return np.ascontiguousarray(array)
        return _convert_to_rgb_array(Image.fromarray(array), get_target_size)
    try:
        return _decode_file(image, get_target_size)
    except UnidentifiedImageError:
        reason = "it is not a JPEG, PNG, WebP, TIFF, BMP or GIF image"
    # Pillow's decoders raise many exception types on corrupt data.
    except Exception as error:
        reason = (getattr(error, "strerror", None) or str(error) or repr(error)).rstrip(".")
    raise UnreadableImageError(os.fspath(image), reason)


def process_images(
    images: Sequence[ImageLike],
    size: int | Callable[[Size], Size],
    callback: Callable[[int, np.ndarray], object],
    progress: bool = False,
    use_threads: bool = True,
) -> dict[int, UnreadableImageError]:
    """Call ``callback(index, pixels)`` for each readable image; return the errors by index."""
    errors = {}

    def process_chunk(chunk: slice) -> None:
        for index in range(len(images))[chunk]:
            try:
                callback(index, read_image(images[index], size))
            except UnreadableImageError as error:
                errors[index] = error
            progress_bar.update()

    with tqdm(total=len(images), unit=" images", disable=not progress, delay=1) as progress_bar:
        run_in_chunks(process_chunk, len(images), _COST_PER_IMAGE if use_threads else 0)
    return dict(sorted(errors.items()))


def _decode_file(path: str | os.PathLike, get_target_size: Callable[[Size], Size]) -> np.ndarray:
    with Image.open(path, formats=_FORMATS) as image:
        width, height = target_size = get_target_size(image.size)
        # Drafting at twice `target_size` leaves the last step to the filter that other formats get.
        if target_size != image.size and image.draft(None, (2 * width, 2 * height)):
            return _convert_to_rgb_array(image, lambda _: target_size)
        return _convert_to_rgb_array(image, get_target_size)


def _convert_to_rgb_array(
    image: Image.Image, get_target_size: Callable[[Size], Size]
) -> np.ndarray:
    # Loading a TIFF applies its orientation and removes the tag, so it must come first.
    image.load()
    orientation = _read_orientation(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_reduce_bit_depth(np.asarray(image)))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode == "L" else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if mode == "RGBA":
        background = Image.new("RGB", image.size, "white")
        background.paste(image, mask=image)
        image = background
    if (target_size := get_target_size(image.size)) != image.size:
        image = image.resize(target_size, Image.Resampling.BICUBIC, reducing_gap=3)
    if orientation != 1:
        # Transposing after resizing moves fewer pixels. The copy has no other metadata, which
        # `exif_transpose` would serialize again and which may be corrupt.
        image = Image.fromarray(np.asarray(image))
        image.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _read_orientation(image: Image.Image) -> int:
    # Corrupt EXIF data does not make the pixels unreadable.
    with suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _reduce_bit_depth(values: np.ndarray) -> np.ndarray:
    """Scale 16-bit or 32-bit grayscale to 8 bits; Pillow's `convert` would clip it."""
    if values.dtype.itemsize == 2:
        return _convert_to_uint8(values)
    values = np.nan_to_num(values)
    max_value = values.max()
    white_level = next((level for level in (1, 255, 65535) if max_value <= level), max_value)
    return _convert_to_uint8(np.clip(values.astype(np.float32) / white_level, 0, 1))


def _check_image_array(image: object) -> np.ndarray:
    array = np.asarray(image)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (2,), (3,), (4,)) or not array.size:
        raise ValueError(
            "image must be a path, or an array of shape (height, width) or (height, width, "
            f"channels) with up to 4 channels; got {type(image).__name__} of shape {array.shape}."
        )
    if array.dtype.kind not in "buif":
        raise ValueError(f"image must have a numeric dtype; got {array.dtype}.")
    return array


def _convert_to_uint8(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array >> 8).astype(np.uint8)
    white_level = 1 if array.dtype.kind in "bf" else 255
    if not (array.min() >= -1e-3 and array.max() <= white_level + 1e-3):
        raise ValueError(
            f"image of dtype {array.dtype} must have values in [0, {white_level}]; "
            f"got [{array.min():g}, {array.max():g}]."
        )
    return np.rint(array * np.float32(255 / white_level)).astype(np.uint8)
