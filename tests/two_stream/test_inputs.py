import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.clip_frames import Clip
from pipeline.two_stream import inputs, sampling
from pipeline.two_stream.scoring import Accuracy
from pipeline.two_stream.settings import Design, FusionSettings, Views
from pipeline.video import flow, imagenet

cv2 = pytest.importorskip("cv2")
WHOLE = sampling.View().box
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def test_flow_is_encoded_and_flipped_as_published():
    assert flow.encode(np.array([-20, 0, 20, 35])).tolist() == [0, 128, 255, 255]
    stack = np.random.default_rng(0).integers(256, size=(10, 2, 4, 6), dtype=np.uint8)
    np.testing.assert_array_equal(inputs.mirrored(inputs.mirrored(stack)), stack)
    still = inputs.flow_input(np.full_like(stack, 128), WHOLE, (4, 4), flipped=True, steady=False)
    assert (still[:, 0, 0] * imagenet.DEVIATION.mean()).round().tolist() == [-1, 0] * 10


def test_eleven_frames_have_one_centre_which_reads_the_first_ten_flows():
    planes = [np.full((2, 8, 8), [[[10 * i]], [[10 * i + 5]]], np.uint8) for i in range(11)]
    clip = Clip.of((np.zeros((8, 8, 3), np.uint8), own) for own in planes)
    assert sampling.centre_range(clip.frames) == (5, 5)  # the sixth frame
    design = Design(views=Views(steady_flow=False))
    [stack] = inputs.stream_inputs(clip, "temporal", [5], sampling.View(), design)
    found = stack[:, 0, 0] * imagenet.DEVIATION.mean() + 128
    np.testing.assert_allclose(found, range(0, 100, 5), atol=1)


@pytest.mark.parametrize("method", ["dis", "tvl1"])
def test_flow_finds_a_known_shift(method):
    texture = cv2.blur(np.random.default_rng(0).integers(256, size=(80, 80, 3), dtype="B"), (5, 5))
    pictures = [texture[8:72, 8:72], texture[9:73, 6:70]]  # the scene moves right 2 and up 1
    moved, last = (own for _, own in flow.with_flow(pictures, method, 64))
    np.testing.assert_allclose(
        np.median(moved, axis=(1, 2)), flow.encode(np.array([2, -1])), atol=1
    )
    assert (last == flow.ZERO).all()


def test_focus_and_steady_flow_ignore_the_camera_and_slow_motion():
    def filmed(pan, speed):
        moves = np.full((10, 2, 64, 128), pan, float)
        moves[:, 0, 20:40, 90:100] += speed
        return flow.encode(moves)

    top, left, height, width = box = inputs.moving_region(filmed(-3, 16))
    assert top < 20 / 64 < 40 / 64 < top + height < 1
    assert 0.5 < left < 90 / 128 < 100 / 128 < left + width < 1
    quick, slow = (
        inputs.flow_input(filmed(*own), box, (32, 32), False, True) for own in ((-3, 16), (0, 4))
    )
    np.testing.assert_allclose(quick, slow, atol=0.1)
    assert np.isfinite(inputs.moving_region(filmed(0, 0))).all()


@given(st.integers(1, 400), st.integers(1, 6), seeds)
def test_samples_stay_where_their_flow_is(frames, samples, rng):
    fusion = FusionSettings(samples=samples, strides=(5, 15))
    first, last = sampling.centre_range(frames)
    assert (first, last) == (5, frames - 6) if frames > 10 else 0 <= first <= last < frames
    drawn = sampling.draw_group(frames, fusion, rng)
    tested = sampling.spread_groups(frames, fusion, 10)
    for group in (drawn, *tested, sampling.draw_samples(first, last, samples, rng)):
        assert len(group) == samples
        assert first <= group[0] <= group[-1] <= last
    if frames > 100 and samples > 1:
        [stride] = set(np.diff(drawn))
        assert 5 <= stride <= 15
        assert (drawn[0] - 5) % stride == 0
        assert (tested.shape, set(np.diff(tested).ravel())) == ((10, samples), {15})


@given(seeds)
def test_the_papers_crops_have_its_sizes_and_places(rng):
    shape = np.array([256, 340])
    box = np.array(sampling.draw_view(shape, "paper", "temporal", True, rng).box)
    assert set((box[2:] * shape).round()) <= {256, 224, 192, 168}
    view = sampling.draw_view(shape, "paper", "fusion", False, rng)
    starts, sides = np.array(view.box).reshape(2, 2)
    assert np.clip(sides * shape, 168, [256, 280]) == pytest.approx(sides * shape)
    assert not view.flipped
    assert (starts <= 0.25 * (1 - sides)).all() or (starts >= 0.75 * (1 - sides)).all()


def test_the_papers_test_views():
    views = [sampling.testing_views((256, 340), test, True) for test in ("whole", "corners")]
    assert [len(set(own)) for own in views] == [2, 10]
    assert inputs._whole_size((256, 340), 224) == (256, 340)
    assert inputs._whole_size((256, 600), 224) == (256, 448)


def test_accuracy_counts_ranks_and_gives_wilsons_interval():
    truth = np.array([0] * 8 + [4, 5])
    score = Accuracy.of(np.tile(-np.arange(6), (10, 1)), truth)
    assert (score.top1, score.top5) == (80, 90)
    assert score.interval == pytest.approx((49.0, 94.3), abs=0.1)
    assert np.array(score.confusion)[:, 0].tolist() == [8, 0, 0, 0, 1, 1]
