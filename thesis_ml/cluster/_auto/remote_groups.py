"""Small groups far from all other rows, found in the whole table because a subsample misses them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from thesis_ml.cluster._base import find_unique_rows, group_indices, relabel_by_size
from thesis_ml.cluster._graph.neighbors import CORE_RANK, NeighborIndex, label_components

_MIN_GROUP_SIZE, _MAX_TESTED_GROUPS = 10, 20
# A row's *remoteness* is its distance to its fourth nearest of 64 random rows.
_N_LANDMARKS, _LANDMARK_RANK = 64, 4
_REMOTE_FRACTION, _MAX_REMOTE_ROWS = 0.05, 10_000
# The gap around a group is at least its radius, and this multiple of the median remoteness.
_MIN_GAP_RATIO = 3.0
_CHUNK_SIZE = 20_000


class RemoteGroup(NamedTuple):
    """A ball that contains a group, in an empty region."""

    center: np.ndarray
    radius: float
    """The distance from `center` to the farthest member."""
    boundary: float
    """The distance from `center` to the middle of the gap."""

    def compute_distances(self, X: np.ndarray) -> np.ndarray:
        """Return the distance from each row of `X` to `center`."""
        return cdist(X, self.center[None])[:, 0]


def find_remote_groups(X: np.ndarray, rng: np.random.Generator) -> list[RemoteGroup]:
    """Return the remote groups among the most remote 5% of the rows of `X`, largest first."""
    if _REMOTE_FRACTION * len(X) < _MIN_GROUP_SIZE:
        return []
    unique = find_unique_rows(X)
    rows, counts = X[unique.indices], unique.weights
    landmarks = rows[rng.choice(len(rows), _N_LANDMARKS, p=counts / len(X))]
    remoteness = np.concatenate(
        [
            np.partition(cdist(chunk, landmarks), _LANDMARK_RANK - 1)[:, _LANDMARK_RANK - 1]
            for chunk in np.split(rows, range(_CHUNK_SIZE, len(rows), _CHUNK_SIZE))
        ]
    )
    min_gap = _MIN_GAP_RATIO * np.median(remoteness[unique.inverse])
    threshold = max(min_gap, np.quantile(remoteness[unique.inverse], 1 - _REMOTE_FRACTION))
    remote = np.argsort(-remoteness, kind="stable")[: np.sum(remoteness > threshold)]
    remote = remote[:_MAX_REMOTE_ROWS]
    if min_gap == 0 or counts[remote].sum() < _MIN_GROUP_SIZE:
        return []
    # Copies of a row are each other's neighbors, so a repeated row can be a component by itself.
    remote = remote.repeat(np.minimum(counts[remote], CORE_RANK + 1).astype(np.intp))
    distances, neighbors = NeighborIndex(rows[remote] - landmarks[0]).query_self(CORE_RANK)
    # Keep an edge only if it is short for both endpoints, so that outliers join no group.
    cores = distances[:, -1]
    is_short = distances <= 2 * cores[neighbors]
    components = label_components(np.where(is_short, neighbors, np.arange(len(remote))[:, None]))
    groups = []
    for component in group_indices(relabel_by_size(components))[:_MAX_TESTED_GROUPS]:
        members = np.unique(remote[component])
        if counts[members].sum() >= _MIN_GROUP_SIZE and (
            group := _enclose_group(rows, members, min_gap)
        ):
            groups.append(group)
    return groups


def _enclose_group(rows: np.ndarray, members: np.ndarray, min_gap: float) -> RemoteGroup | None:
    """Return the ball around `members`, if an empty shell separates it from all other rows."""
    center = rows[members].mean(axis=0)
    distances = cdist(rows, center[None])[:, 0]
    # Rows just outside the ball are members that the neighbor graph left out.
    is_inside = distances <= 2 * distances[members].max()
    if is_inside.sum() > 1.5 * len(members):
        return None
    radius = distances[is_inside].max()
    gap = distances[~is_inside].min() - radius
    return RemoteGroup(center, radius, radius + gap / 2) if gap >= max(radius, min_gap) else None
