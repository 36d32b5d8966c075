"""Properties that follow from the paper's formulas."""

import math

import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paddle.nn.functional import relu, sigmoid, softmax

from pipeline.engine.tensors import run_eagerly
from pipeline.segments import Segments
from pipeline.segments.nms import hard_nms
from pipeline.weak import affinity_loss as loss
from pipeline.weak.affinity_network import AffinityNetwork, attend, differences, foreground_mask
from pipeline.weak.card import WeakBlueprint
from pipeline.weak.decoding import class_segments, covered_share, detect
from pipeline.weak.scoring import published_map
from pipeline.weak.settings import WeakDecode, WeakNetwork


def build(width=8, classes=9, **settings):
    paddle.seed(0)
    network = WeakNetwork(**{"kind": "affinity", "hidden": width, "dropout": 0.6} | settings)
    return AffinityNetwork(
        WeakBlueprint(
            width=width,
            classes=tuple(map(str, range(classes))),
            frames_per_snippet=1,
            network=network,
        )
    )


def close(a, b):
    return np.allclose(np.array(a), np.array(b), atol=1e-4)


def test_parameter_count():
    assert sum(int(p.size) for p in build(2048, 20).parameters()) == 8_435_712


def test_logits_are_scaled_cosines_and_attention_starts_opposite_to_background():
    head, rows = build().head, paddle.randn([7, 8])
    branch = head(rows)
    assert close(head(head.prototypes * 3).snippets.max(), 20)
    assert close(head(rows * 9).snippets, branch.snippets)
    assert close(branch.attention, sigmoid(-branch.snippets[:, -1:]))
    cosine = paddle.nn.functional.cosine_similarity
    assert close(
        branch.agnostic,
        20 * cosine((branch.attention * rows).sum(0, keepdim=True), head.prototypes),
    )
    assert close(branch.instance, 20 * cosine(sigmoid(branch.snippets).t() @ rows, head.prototypes))


@pytest.mark.parametrize(
    ("values", "foreground"),
    [([0, 0, 0, 5, 5, 9, 9, 8], [2, 3, 4, 5, 6, 7]), ([9, 8, 8, 8], [0, 3]), ([1], [0])],
)
def test_affinity_marks_both_ends_of_the_largest_changes(values, foreground):
    mask = foreground_mask(differences(paddle.to_tensor(values, "float32").unsqueeze(1), "l1"), 0.5)
    assert np.flatnonzero(mask.numpy()).tolist() == foreground


@pytest.mark.parametrize("members", [[1, 0, 1, 1, 0], [1, 1, 1, 1, 1]])
def test_masked_interaction_equals_the_two_sets_taken_apart(members):
    intra, rows = build(intra="mix").intra, paddle.randn([5, 8])
    mask = paddle.to_tensor(members, "float32")
    answers = []
    for unit, flag in ((intra.foreground, 1), (intra.background, 0)):
        if flag in members:
            own = paddle.gather(rows, paddle.to_tensor(np.flatnonzero(np.array(members) == flag)))
            answers.append(
                attend(rows, own + own * softmax(relu(own @ unit.down.weight) @ unit.up.weight))
            )
    assert close(intra(rows, mask, None), 0.88 * answers[0] + 0.12 * answers[-1])


def test_idle_channel_attention_and_a_lone_row():
    intra, rows = build(intra="mix", foreground_weight=1).intra, paddle.randn([3, 8])
    intra.foreground.up.weight.set_value(paddle.zeros([2, 8]))
    assert close(intra.refined(rows, paddle.ones([3])), rows * (1 + 1 / 8))
    assert close(intra(rows, paddle.to_tensor([0.0, 1, 0]), None), rows[1] * (1 + 1 / 8))


def test_local_attention_smooths_within_a_stretch_and_not_across_a_change():
    intra, rows = build(foreground_weight=0.5).intra, 0.01 * paddle.eye(8)
    changes = paddle.to_tensor([9.0, 0, 0, 0, 1, 0, 0, 0])
    weights = intra(rows, paddle.ones([8]), changes).numpy()[3]
    assert weights[3] > weights[2] > weights[1] > 1e4 * weights[4]


def test_losses_at_their_limits():
    for target in loss.video_targets([1, 4], 9):
        assert close(loss.cross_entropy(paddle.zeros([10]), paddle.to_tensor(target)), math.log(10))
    assert close(loss.attention_contrast(paddle.full([20, 1], 0.3)), 0)
    assert close(loss.attention_contrast(paddle.linspace(0, 1, 16)), -14 / 15)


def test_distillation_does_not_train_its_teacher():
    model, rows = build(), paddle.randn([6, 8])
    student = model.head(rows).snippets
    teacher = model.head(model.intra(*model.embed(rows))).snippets
    loss.distillation(student, teacher, 0.2).backward()
    assert all(parameter.grad is None for parameter in model.intra.parameters())
    assert model.head.prototypes.grad is not None
    target = softmax(rows / 0.2)
    assert close(
        loss.distillation(rows, rows, 0.2), -(target * (target + 1e-30).log()).sum(1).mean()
    )


def test_memory_momentum():
    assert close([loss.memory_momentum(epoch, 180) for epoch in (86, 179)], [0.48015, 0.65460])


def test_a_video_reads_and_changes_only_its_own_classes():
    memory, own = build().memory, paddle.to_tensor([5, 7])
    assert memory.read(own).shape == [18, 8]
    for _ in range(3):
        before, rows, logits = memory.scores.numpy(), paddle.randn([12, 8]), paddle.randn([12, 10])
        mask = paddle.to_tensor([1.0, 0] * 6)
        memory.update(own, rows, logits, mask, 0.0)
        scores = memory.scores.numpy()
        assert (scores >= before).all()
        assert (np.diff(scores) <= 0).all()
        for label in (5, 7):
            for row, score in enumerate(softmax(logits).numpy()[:, label]):
                slots = np.flatnonzero(scores[label] == score)
                assert len(slots) == (row % 2 == 0 and score >= scores[label, -1])
                assert close(memory.features.numpy()[label, slots], rows[row])
    assert np.flatnonzero(memory.features.numpy().any(axis=(1, 2))).tolist() == [5, 7]


@pytest.mark.parametrize(("branches", "same"), [("intra", True), ("all", False)])
def test_detections_do_not_depend_on_the_memory(branches, same):
    model = build(test_branches=branches)
    features = np.random.default_rng(0).standard_normal((9, 8), np.float32)
    before = run_eagerly(model, features)
    model.memory.features = paddle.randn(model.memory.features.shape)
    assert all(map(np.array_equal, before, run_eagerly(model, features))) == same


@pytest.mark.parametrize(
    ("convention", "row"), [("published", [1.92, 5.12, 0.4]), ("plain", [1.92, 4.48, 0.5])]
)
def test_decoding_conventions(convention, row):
    activation = np.array([[0, 0, 0, 0.5, 0.5, 0.5, 0.5, 0, 0, 0]] * 2).T
    found = detect(
        np.array([0.09, 0.1]),
        activation,
        "ab",
        16 / 25,
        WeakDecode(convention=convention, class_threshold=0.1, smoothing=0),
    )
    assert found.labels.tolist() == ["b"]
    assert [*found.bounds[0], *found.scores] == pytest.approx(row)


@given(st.lists(st.sampled_from([0, 0.3, 0.9]), min_size=1, max_size=30))
def test_plain_segments_are_maximal_runs(values):
    for start, end in class_segments(np.array(values), WeakDecode(smoothing=0)).bounds.astype(int):
        assert end - start >= 2
        assert min(values[start:end]) > max(
            [0, *values[max(start - 1, 0) : start], *values[end : end + 1]]
        )


def test_published_nms_removes_a_nested_segment():
    rows = Segments.of([(0, 100), (40, 42)], [2, 1])
    assert (len(hard_nms(rows, 0.45, covered_share)), len(hard_nms(rows, 0.45))) == (1, 2)


def test_published_scoring_rounds_truth_and_drops_ambiguous_detections():
    truth, strict = {"v": Segments.of([(2.3, 5.8)], labels=["a"])}, np.array([0.99])
    rows = {"v": Segments.of([(10, 14), (2, 6)], [2, 1], ["a", "a"])}
    assert published_map(truth, rows, {}, 1, strict) == 50
    assert published_map(truth, rows, {"v": Segments.of([(13, 15)])}, 1, strict) == 100
    assert (
        published_map(truth | {"w": Segments.of([(0, 1)], labels=["b"])}, rows, {}, 1, strict) == 0
    )
