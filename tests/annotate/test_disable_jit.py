"""The kernels give the same results as plain Python, under ``NUMBA_DISABLE_JIT=1``."""

import os
import sys

import numpy as np
from helpers import run_process

SCRIPT = """
import sys
import numpy as np
from thesis_ml.annotate import CPAM, SVIA, Annotator, KernelTagger, cpam_distances
from thesis_ml.annotate._features import base, codebook

# Uncompiled, the default codebook training would take minutes.
codebook._STEPS_PER_CODEWORD = 1
base._MIN_LONG_SIDE, base._MIN_SHORT_SIDE = 32, 32
images = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
tags = [["a"], ["a", "b"], ["b"], ["b", "c"]]
rich = Annotator().fit(images[:2], tags[:2])
cpam = CPAM(5, random_state=0).fit(images)
X = cpam.transform(images)
outputs = [rich.features_.describe(images[2]), rich.rank(images[:2], "b"), X, cpam_distances(X)]
outputs += [*cpam.codes(images[0]), cpam.reconstruct(images[0]), *cpam.codeword_pictures()]
for tagger in (SVIA(), SVIA.as_published(h=1.0), KernelTagger(max_centres=3), "neighbours"):
    fitted = Annotator(cpam, tagger).fit(images, tags).tagger_
    outputs += [fitted.decision_function(X + 1), fitted.explain(X[0], "a")["share"]]
np.savez(sys.argv[1], *outputs)
"""


def test_uncompiled_results_match_compiled(tmp_path):
    paths = [tmp_path / "compiled.npz", tmp_path / "uncompiled.npz"]
    for disable_jit, path in zip("01", paths, strict=True):
        environment = os.environ | {"NUMBA_DISABLE_JIT": disable_jit}
        result = run_process(
            sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, path, env=environment
        )
        assert result.returncode == 0, result.stderr
    with np.load(paths[0]) as expected, np.load(paths[1]) as actual:
        for name in expected:
            np.testing.assert_allclose(
                actual[name], expected[name], rtol=1e-3, atol=1e-4, err_msg=name
            )
