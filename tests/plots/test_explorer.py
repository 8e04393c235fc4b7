import pytest
from explorers import NAMES, make_explorer

from thesis_ml import plots


@pytest.mark.filterwarnings("error::RuntimeWarning", "error:::matplotlib")
@pytest.mark.parametrize("name", NAMES)
def test_explorer_redraws_at_both_slider_limits(name):
    explorer = make_explorer(name)
    for slider in explorer.controls.values():
        for limit in (slider.min, slider.max):
            previous_png = explorer.picture.value
            slider.value = slider.base**limit if hasattr(slider, "base") else limit
            assert explorer.picture.value != previous_png


def test_explorer_slider_range_includes_initial_value():
    assert plots.explore_overlap(shift=10, ratio=8).controls["shift"].value == 10
    assert plots.explore_overlap(ratio=8).controls["ratio"].value == pytest.approx(8)


def test_explorer_clears_axes_before_redraw():
    explorer = plots.explore_coupling(0.6)
    explorer.controls["c"].value = 0.2
    assert len(explorer.ax.lines) == 2
