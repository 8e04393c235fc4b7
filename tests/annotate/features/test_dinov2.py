import sys

import numpy as np
import pytest
from image_helpers import NOISE_IMAGES

from thesis_ml.annotate import DINOv2


def test_dinov2_import_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"\[dinov2\]"):
        DINOv2(tmp_path).fit()


def test_dinov2_loads_from_directory(tmp_path):
    pytest.importorskip("torch", reason="requires the dinov2 extra")
    transformers = pytest.importorskip("transformers", reason="requires the dinov2 extra")
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    for name in "ab":
        transformers.Dinov2Model(config).save_pretrained(tmp_path / name)
    model = DINOv2(tmp_path / "a").fit()
    X = model.transform([NOISE_IMAGES[0], np.zeros((1, 500)), NOISE_IMAGES[1]])
    assert np.array_equal(X[2], model.describe(NOISE_IMAGES[1]))
    np.testing.assert_allclose(np.linalg.norm(X.reshape(3, 2, 24), axis=2), 1, rtol=1e-5)
    with pytest.raises(ValueError, match="different weights"):
        model.set_params(model=tmp_path / "b").transform(NOISE_IMAGES)
