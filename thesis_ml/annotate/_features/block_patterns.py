"""Convert between RGB pixels, YCbCr planes, and the 4 × 4 block patterns of CPAM."""

import numpy as np

from thesis_ml._core.jit import cached_njit

BLOCK_SIDE = 4
ACHROMATIC_DIMS = BLOCK_SIDE * BLOCK_SIDE
CHROMATIC_DIMS = 8
# Added to a block's mean luma, which is 0 for black, before dividing by it.
_LUMA_OFFSET = np.float32(2)


@cached_njit(nogil=True)
def convert_to_ycbcr(pixels: np.ndarray) -> np.ndarray:
    """Return the planes Y, Cb and Cr as JPEG defines them, but with gray at Cb = Cr = 0."""
    planes = np.empty((3, pixels.shape[0], pixels.shape[1]), np.float32)
    rgb = pixels.reshape(-1)
    luma, cb, cr = planes.reshape(3, -1)
    for index in range(len(luma)):
        red = np.float32(rgb[3 * index])
        green = np.float32(rgb[3 * index + 1])
        blue = np.float32(rgb[3 * index + 2])
        y = np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue
        luma[index] = y
        cb[index] = (blue - y) * np.float32(1 / 1.772)
        cr[index] = (red - y) * np.float32(1 / 1.402)
    return planes


@cached_njit(nogil=True)
def downsample_planes(planes: np.ndarray) -> np.ndarray:
    """Halve the height and width of `planes` by 2 × 2 average pooling."""
    out = np.empty((len(planes), planes.shape[1] // 2, planes.shape[2] // 2), np.float32)
    for plane in range(len(planes)):
        for y in range(out.shape[1]):
            upper, lower, row = planes[plane, 2 * y], planes[plane, 2 * y + 1], out[plane, y]
            for x in range(len(row)):
                total = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                row[x] = total * np.float32(0.25)
    return out


@cached_njit(nogil=True)
def _gather_blocks(planes: np.ndarray, achromatic: np.ndarray, chromatic: np.ndarray) -> None:
    """Copy each block's luma to `achromatic`, and add its 2 × 2 chroma sums to `chromatic`."""
    for row in range(achromatic.shape[1]):
        for y in range(BLOCK_SIDE):
            luma = planes[0, BLOCK_SIDE * row + y]
            for x in range(BLOCK_SIDE):
                out = achromatic[BLOCK_SIDE * y + x, row]
                for block in range(len(out)):
                    out[block] = luma[BLOCK_SIDE * block + x]
            for plane in range(2):
                chroma, left_dim = planes[1 + plane, BLOCK_SIDE * row + y], 4 * plane + y // 2 * 2
                left, right = chromatic[left_dim, row], chromatic[left_dim + 1, row]
                for block in range(len(left)):
                    start = BLOCK_SIDE * block
                    left[block] += chroma[start] + chroma[start + 1]
                    right[block] += chroma[start + 2] + chroma[start + 3]


@cached_njit(nogil=True, error_model="numpy")
def _normalize_blocks(achromatic: np.ndarray, chromatic: np.ndarray) -> None:
    """Center `achromatic`, and divide both patterns by the block's mean luma, in place."""
    n_blocks = achromatic.shape[1]
    mean, gain = np.zeros(n_blocks, np.float32), np.empty(n_blocks, np.float32)
    for dim in range(len(achromatic)):
        for block in range(n_blocks):
            mean[block] += achromatic[dim, block] * np.float32(1 / ACHROMATIC_DIMS)
    for block in range(n_blocks):
        gain[block] = np.float32(1) / (mean[block] + _LUMA_OFFSET)
    for dim in range(len(achromatic)):
        for block in range(n_blocks):
            achromatic[dim, block] = (achromatic[dim, block] - mean[block]) * gain[block]
    for dim in range(len(chromatic)):
        for block in range(n_blocks):
            chromatic[dim, block] *= np.float32(1 / 4) * gain[block]


def extract_block_patterns(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both patterns of all complete blocks, each of shape (n_dims, n_rows, n_columns)."""
    grid_shape = planes.shape[1] // BLOCK_SIDE, planes.shape[2] // BLOCK_SIDE
    achromatic = np.empty((ACHROMATIC_DIMS, *grid_shape), np.float32)
    chromatic = np.zeros((CHROMATIC_DIMS, *grid_shape), np.float32)
    _gather_blocks(planes, achromatic, chromatic)
    _normalize_blocks(
        achromatic.reshape(ACHROMATIC_DIMS, -1), chromatic.reshape(CHROMATIC_DIMS, -1)
    )
    return achromatic, chromatic


def render_blocks(
    achromatic: np.ndarray, chromatic: np.ndarray, mean_luma: np.ndarray
) -> np.ndarray:
    """Invert `extract_block_patterns` to RGB, for patterns of shape (n_rows, n_columns, n_dims)."""
    n_rows, n_columns = mean_luma.shape
    mean = mean_luma[..., None, None]
    scale = mean + _LUMA_OFFSET
    luma = mean + scale * achromatic.reshape(n_rows, n_columns, BLOCK_SIDE, BLOCK_SIDE)
    chroma = chromatic.reshape(n_rows, n_columns, 2, 2, 2).repeat(2, axis=3).repeat(2, axis=4)
    blue = luma + 1.772 * scale * chroma[:, :, 0]
    red = luma + 1.402 * scale * chroma[:, :, 1]
    green = (luma - 0.299 * red - 0.114 * blue) / 0.587
    blocks = np.stack([red, green, blue], axis=-1)
    pixels = blocks.swapaxes(1, 2).reshape(n_rows * BLOCK_SIDE, -1, 3)
    return np.rint(pixels.clip(0, 255)).astype(np.uint8)
