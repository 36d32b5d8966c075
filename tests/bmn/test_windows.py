from functools import partial

import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.bmn import windows
from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.grid import Layout
from pipeline.bmn.network import BMN, Scorer
from pipeline.bmn.scanning import Scanner, peaks
from pipeline.bmn.settings import Network, Windows
from pipeline.engine.tensors import run_eagerly, weights_of
from pipeline.formats.packed import Packed


@given(st.integers(1, 2000), st.integers(4, 200), st.integers(1, 300), st.integers(1, 3))
def test_sliding_windows_cover_a_video_with_none_to_spare(frames, window, stride, step):
    layout = Layout(window=window, durations=4, frames_per_step=step, seamless=False)
    starts = windows.sliding_starts(layout, stride, frames)
    ends = starts + window * step
    assert starts[0] == 0
    assert (starts[1:] <= ends[:-1]).all()
    assert ends[-1] >= frames > ends[:-1].max(initial=0)


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(1, 100)), max_size=12))
def test_grouped_windows_hold_an_action_and_cut_none(gaps_and_lengths):
    actions = np.cumsum(gaps_and_lengths).reshape(-1, 2).astype(float)
    for start in windows.grouped_starts(actions, 100, 4000, np.random.default_rng(0)):
        touched = (actions[:, 1] > start) & (actions[:, 0] < start + 100)
        assert 0 < len(windows.held_actions(actions, start, 100)) == touched.sum()


@given(st.floats(0.5, 5000))
def test_a_map_that_scores_alone_holds_the_actions_at_a_bounded_cost(length):
    layout = windows.size_layout(Windows(), np.array([length]))
    assert length <= layout.durations * layout.frames_per_step
    assert layout.durations <= 80


def test_a_peak_is_a_local_maximum_or_over_half_of_the_highest():
    found = peaks(np.array([0.3, 0.1, 0.2, 0.1, 0.1, 0.6, 0.9]))
    assert np.flatnonzero(found).tolist() == [2, 5, 6]


@pytest.mark.parametrize("changes", [{}, {"base": "stock", "tem": "stock", "map_convs": 2}])
def test_scores_do_not_depend_on_where_tiles_fall(changes):
    video = Packed.of(np.random.default_rng(0).normal(size=(101, 5)), "v")
    network, results, weights = Network(dilations=(1, 3), score="joint", **changes), [], None
    for window in (16, 23, 128):
        layout = Layout(window=window, durations=9, frames_per_step=1, seamless=True)
        blueprint = BMNBlueprint(width=5, layout=layout, network=network, classes=("a", "b"))
        paddle.seed(0)
        model = BMN(blueprint)
        model.set_state_dict(weights := weights or model.state_dict())
        scan = Scanner(blueprint, partial(run_eagerly, Scorer(model)), weights_of(model), 3)
        found = scan(video, 1)
        results.append((found.segments.in_time_order(), found.class_scores))
    for segments, classes in results[:-1]:
        assert np.array_equal(segments.bounds, results[-1][0].bounds)
        assert np.allclose(segments.scores, results[-1][0].scores, rtol=1e-3, atol=0)
        assert np.allclose(classes, results[-1][1], atol=1e-4)
    assert len(segments) == sum(101 - d for d in range(9))
