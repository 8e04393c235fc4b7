"""The book's figures and explorers. Every plot takes ``ax=`` and returns the axes it drew on."""

from thesis_ml.plots._annotation import (
    explore_bandwidth,
    plot_precision_recall,
    plot_word_correlations,
    plot_word_probabilities,
)
from thesis_ml.plots._clusters import plot_clusters, plot_profiles
from thesis_ml.plots._explorer import Explorer
from thesis_ml.plots._hia import explore_overlap, plot_overlap, plot_stage
from thesis_ml.plots._images import (
    explore_codewords,
    explore_representatives,
    plot_codebook,
    plot_gallery,
)
from thesis_ml.plots._interdependence import (
    explore_decomposition,
    explore_threshold,
    plot_interdependence,
    plot_success,
)
from thesis_ml.plots._rce import animate_centroids, explore_substitution, plot_fitness
from thesis_ml.plots._structure import plot_structure
from thesis_ml.plots._style import COLOURS, panels, use_style
from thesis_ml.plots._summary import plot_summary
from thesis_ml.plots._svc import explore_islands, plot_islands
from thesis_ml.plots._svdd import (
    explore_density,
    explore_description,
    plot_density,
    plot_description,
    plot_multipliers,
    plot_three_multipliers,
)
from thesis_ml.plots._swarms import (
    animate_swarm,
    explore_coupling,
    explore_inertia,
    plot_convergence,
    plot_coordinate_search,
    plot_flight,
    plot_landscape,
)

__all__ = [
    "COLOURS",
    "Explorer",
    "animate_centroids",
    "animate_swarm",
    "explore_bandwidth",
    "explore_codewords",
    "explore_coupling",
    "explore_decomposition",
    "explore_density",
    "explore_description",
    "explore_inertia",
    "explore_islands",
    "explore_overlap",
    "explore_representatives",
    "explore_substitution",
    "explore_threshold",
    "panels",
    "plot_clusters",
    "plot_codebook",
    "plot_convergence",
    "plot_coordinate_search",
    "plot_density",
    "plot_description",
    "plot_fitness",
    "plot_flight",
    "plot_gallery",
    "plot_interdependence",
    "plot_islands",
    "plot_landscape",
    "plot_multipliers",
    "plot_overlap",
    "plot_precision_recall",
    "plot_profiles",
    "plot_stage",
    "plot_structure",
    "plot_success",
    "plot_summary",
    "plot_three_multipliers",
    "plot_word_correlations",
    "plot_word_probabilities",
    "use_style",
]
