import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.labels import read_labels
from pipeline.formats.submission import write_submission
from pipeline.segments import Segments
from pipeline.segments.precision import Matches
from pipeline.segments.recall import measure_recall, tiou_thresholds
from scripts import peer
from tests.helpers import plain_iou, scored

THRESHOLDS = tiou_thresholds()
videos = st.dictionaries(st.sampled_from("abcd"), scored)


def literal_auc(truth, proposals, budget):
    labelled = [name for name in truth if len(truth[name])]
    ratio = budget * len(labelled) / max(sum(map(len, proposals.values())), 1)
    kept = {}
    for name in labelled:
        rows = proposals.get(name, Segments.of())
        order = sorted(range(len(rows)), key=lambda row: -rows.scores[row])
        kept[name] = rows.bounds[order[: int(len(rows) * ratio)]].tolist()
    total, curve = max(sum(map(len, kept.values())), 1), []
    for k in range(1, 101):
        hits = []
        for name in labelled:
            used = kept[name][: int(len(kept[name]) * (k / 100 * (budget * len(labelled) / total)))]
            for action in truth[name].bounds.tolist():
                hits.append(max((plain_iou(action, row) for row in used), default=0) >= THRESHOLDS)
        curve.append(np.mean(hits))
    return sum(curve) - (curve[0] + curve[-1]) / 2


@given(videos.filter(lambda truth: any(map(len, truth.values()))), videos, st.integers(1, 30))
def test_auc_equals_the_literal_routine(truth, proposals, budget):
    auc = measure_recall(truth, proposals, budget, THRESHOLDS).auc
    assert auc == pytest.approx(literal_auc(truth, proposals, budget), abs=1e-9)


@pytest.mark.skipif(not peer.is_installed(), reason="ppvideo is not installed")
@pytest.mark.parametrize("budget", [100, 25])
def test_auc_equals_paddlevideo_on_real_labels(shared, tmp_path, budget):
    truth = read_labels(shared / "table-tennis/label_cls14_val.json").truth
    rng = np.random.default_rng(0)
    proposals = {"unlabelled": Segments.of([(0, 1)] * 30)}
    for name, actions in list(truth.items())[5:]:
        if len(actions):
            rows = actions.bounds[rng.integers(len(actions), size=rng.integers(1, 300))]
            bounds = np.sort(rows + 0.04 * rng.integers(-3, 4, rows.shape), axis=1)
            proposals[name] = Segments.of(bounds, rng.random(len(rows)))
    path = write_submission(tmp_path / "rows.json", proposals)
    expected = peer.auc(peer.evaluator(truth, path, budget, THRESHOLDS))
    assert expected > 5
    assert measure_recall(truth, proposals, budget, THRESHOLDS).auc == pytest.approx(
        expected, abs=1e-9
    )


def test_a_paired_interval_ignores_what_both_models_share():
    truth = {str(video): Segments.of([(0, 10)]) for video in range(12)}
    half = {name: truth[name] for name in list(truth)[:6]}
    recall = measure_recall(truth, half, 10, THRESHOLDS)
    low, high = recall.interval()
    assert low < recall.auc - 10 < recall.auc + 10 < high
    assert recall.interval(recall) == (0, 0)


def test_map_by_hand():
    truth = {"v": Segments.of([(0, 10), (20, 30), (40, 50)], labels=["a", "a", "b"])}
    # Class a: a hit, the same action again, then a hit at tIoU 0.6. Class b: named wrongly.
    rows = Segments.of([(0, 10), (0, 10), (20, 26), (40, 50)], [4, 3, 2, 1], ["a"] * 4)
    result = Matches(truth, {"v": rows}, np.array([0.5, 0.7])).by_threshold()
    assert result.tolist() == pytest.approx([100 * (1 + 2 / 3) / 2 / 2, 100 / 2 / 2])
