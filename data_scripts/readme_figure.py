"""Draw the README's figure: one result from each of the book's three parts.

python data_scripts/readme_figure.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

from thesis_ml import plots
from thesis_ml.annotate import Annotator
from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.datasets import load, make_clouds
from thesis_ml.optimize import make_problem, minimize

plots.use_style()
convergence_ax, cluster_ax, gallery_ax = plots.panels(3, height=2.9, width_ratios=[1, 0.9, 1.1])

problem = make_problem("rastrigin", 50, rng=0)
runs = {
    label: [minimize(problem, problem.bounds, method=method, max_evals=60_000, rng=1)]
    for label, method in {"one swarm": "pso", "cooperating swarms": "cpso"}.items()
}
plots.plot_convergence(runs, problem.f_opt, convergence_ax).set_title("Optimise")

X = make_clouds(300, 25, rng=0)
plots.plot_islands(SupportVectorClustering().fit(X), X, cluster_ax).set_title("Cluster")

clipart = load("clipart")
test_images, true_tags = clipart.data[clipart.test][:6], clipart.target[clipart.test][:6]
predicted_tags = (
    Annotator(random_state=0)
    .fit(clipart.data[clipart.train], clipart.target[clipart.train])
    .predict(test_images, 2)
)
plots.plot_gallery(test_images, predicted_tags, true_tags, n_columns=3, ax=gallery_ax).set_title(
    "Annotate"
)
plt.savefig(Path(__file__).parents[1] / "book/_static/overview.png", dpi=110)
