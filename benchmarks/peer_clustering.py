"""Genie, from genieclust. These functions are called in the Python 3.14 peer process."""

from harness import measure_best_times


def fit_genie(X, n_clusters):
    """Return Genie's labels."""
    import genieclust

    # Genie caches the spanning tree of the last array that it was given; a copy invalidates it.
    return genieclust.Genie(n_clusters).fit_predict(X.copy())


def time_genie(X, n_clusters):
    """Return Genie's labels and its best fit time in seconds."""
    labels = fit_genie(X, n_clusters)
    return labels, measure_best_times(lambda: fit_genie(X, n_clusters))[0]
