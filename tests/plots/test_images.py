import numpy as np
import pytest
from image_helpers import make_tagged_stripes

from thesis_ml import plots
from thesis_ml.annotate import CPAM

IMAGES, _ = make_tagged_stripes([8])


def test_plot_gallery_draws_captions_verbatim(ax):
    captions = [["$a_$", "sky"], "one line", ["x" * 500]]
    assert plots.plot_gallery(IMAGES[:3], captions, [["sky"], [], []], 2, ax) is ax
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == ["$a_$", "sky", "one line", "x" * 21 + "…"]
    assert [text.get_weight() == "bold" for text in ax.texts] == [False, True, False, False]
    assert np.array_equal(ax.images[2].get_array(), IMAGES[2])
    with pytest.raises(ValueError, match="1 to 300"):
        plots.plot_gallery(IMAGES * 100)


def test_plot_codebook_shows_codewords_in_order_of_norm(ax):
    model = CPAM(5, 0).fit(IMAGES)
    mosaic = np.asarray(plots.plot_codebook(model, "chromatic", ax).images[0].get_array())
    drawn = [mosaic[5 * (index // 3) :, 5 * (index % 3) :][:4, :4].tobytes() for index in range(5)]
    order = np.linalg.norm(model.chromatic_codebook_, axis=1).argsort()
    assert drawn == [block.tobytes() for block in model.codeword_pictures()[1][order]]


@pytest.mark.parametrize(
    "arguments", [{"captions": [["sky"]]}, {"truth": [["sky"]]}, {"n_columns": 0}]
)
def test_plot_gallery_rejects_invalid_parameter(arguments):
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must"):
        plots.plot_gallery(IMAGES[:2], **arguments)
