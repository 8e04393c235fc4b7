import numpy as np
import pytest

from thesis_ml.cluster._svc.connected_components import ComponentLabeler


@pytest.mark.parametrize("gap_start", np.arange(0.1, 9, 0.7).round(1))
def test_component_labeler_detects_any_gap_wider_than_quarter_sigma(gap_start):
    def is_inside(points):
        return (points[:, 0] < gap_start) | (points[:, 0] > gap_start + 0.26)

    labeler = ComponentLabeler(np.array([[0.0], [10.0], [11.0]]), is_inside, sigma=1.0)
    labeler.connect_complete_graph()
    assert labeler.labels.tolist() == [0, 1, 1]
