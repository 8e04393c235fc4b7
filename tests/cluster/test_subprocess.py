"""Properties that need a new interpreter."""

import json
import os
import sys

import numpy as np
from helpers import run_process

FIT_ALL_ESTIMATORS = """
import json
import numpy as np
from thesis_ml.cluster import HIA, RCE, AutoClustering, SupportVectorClustering
from thesis_ml.cluster._graph.neighbors import NeighborGraph
from thesis_ml.cluster._graph.normalized_cut import _get_csr_arrays, _match_heavy_edges

X = np.random.default_rng(0).normal(np.repeat(5 * np.eye(3), 8, axis=0))
auto = AutoClustering().fit(X)
hia = HIA(3, n_init=1, random_state=0).fit(X)
rce = RCE(3, patience=3, random_state=0).fit(X)
swarm = RCE.as_published(3, metric="pearson", max_iter=5, random_state=0).fit(X)
svc = SupportVectorClustering().fit(X)
# The estimators coarsen only graphs that are too large for interpreted kernels.
affinity = NeighborGraph(X).build_heavy_tailed_affinity(5)
results = [
    *(model.predict(X) for model in (auto, hia, rce, swarm, svc)),
    np.sort(auto.candidates_["score"]),
    [hia.separation_, rce.inertia_, svc.level_],
    swarm.cluster_centers_.ravel(),
    _match_heavy_edges(*_get_csr_arrays(affinity), affinity.sum(axis=1), 8),
]
print(json.dumps(np.concatenate(results).tolist()))
"""

PRINT_START_METHOD = """
import multiprocessing
import numpy as np
from thesis_ml.cluster import HIA, RCE, AutoClustering, SupportVectorClustering

X = np.random.default_rng(0).normal(np.repeat([[0], [9]], 20, axis=0))
# Enough rows for the neighbor search to use threads.
X = X.repeat(500, axis=0)
for model in (AutoClustering(2), HIA(2), RCE(2), SupportVectorClustering()):
    model.fit(X).predict(X)
print(multiprocessing.get_start_method(allow_none=True))
"""


def run_script(source, **environment):
    result = run_process(sys.executable, "-W", "error", "-c", source, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_estimators_match_compiled_results_without_jit():
    compiled, interpreted = (
        json.loads(run_script(FIT_ALL_ESTIMATORS, NUMBA_DISABLE_JIT=value)) for value in "01"
    )
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-5)


def test_estimators_leave_multiprocessing_start_method_unset():
    assert run_script(PRINT_START_METHOD, NUMBA_NUM_THREADS="2").strip() == "None"
