"""The default model: what its loss prefers, and that batching changes nothing."""

import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UserError
from pipeline.engine.tensors import run_eagerly
from pipeline.formats.recipes import load_settings
from pipeline.weak.card import WeakBlueprint
from pipeline.weak.decoding import weigh_runs
from pipeline.weak.set_loss import BACKGROUND_BONUS, lifts, set_loss
from pipeline.weak.set_network import SetNetwork
from pipeline.weak.set_task import alike_groups
from pipeline.weak.settings import WeakNetwork, WeakSettings


def build(**settings):
    paddle.seed(0)
    network = WeakNetwork(hidden=8, members=2, **settings)
    return SetNetwork(
        WeakBlueprint(width=4, classes=("a", "b"), frames_per_snippet=2, network=network)
    )


def loss_of(logits, weights, video_lifts, class_weights):
    arrays = [[logits]], [np.reshape(weights, (-1, 1))], [[video_lifts]], [[class_weights]]
    return float(set_loss(*(paddle.to_tensor(np.array(own, np.float32)) for own in arrays)))


def test_a_rare_class_takes_its_own_snippets_and_leaves_its_companions():
    # Class 1 never comes without class 0, which also comes alone.
    ratios = lifts(np.array([[1, 1], [1, 0], [1, 0], [0, 0]]), np.ones(4))
    assert ratios.mean(axis=0) == pytest.approx([1, 1, BACKGROUND_BONUS])

    def best_class(videos):
        losses = [
            sum(loss_of([30 * np.eye(3)[label]], [1], ratios[v], [0, 0, 0]) for v in videos)
            for label in range(3)
        ]
        return np.argmin(losses)

    assert [best_class(videos) for videos in ([0], [0, 1, 2], [0, 1, 2, 3])] == [1, 0, 2]


def test_a_listed_class_must_occur_and_not_in_the_padding():
    def presence(place):
        logits = np.tile([0.0, 9.0], (20, 1))
        logits[place] = 9, 0
        return loss_of(logits, [0.1] * 10 + [0] * 10, [1, 1], [1, 0])

    assert presence(slice(2, 7)) == pytest.approx(0, abs=0.01)
    assert presence(slice(14, 19)) == presence(slice(0)) == pytest.approx(9, abs=0.01)


@pytest.mark.parametrize("snippets", [1, 3, 9])
def test_a_padded_video_in_a_batch_gives_what_it_gives_alone(snippets):
    model, rng = build(sparse=True), np.random.default_rng(0)
    video = rng.standard_normal((2 * snippets, 4), np.float32)
    padded = np.concatenate([video, *[video[-2:]] * (12 - snippets)])
    features = np.stack([rng.standard_normal((24, 4), np.float32), padded])
    means = np.stack([features[0].mean(axis=0), video.mean(axis=0)])[:, None]
    logits, _ = model.classify(model.embed(*map(paddle.to_tensor, (features, means))))
    chances = paddle.nn.functional.softmax(logits).numpy()[:, 1, :snippets, :-1].mean(axis=0)
    assert run_eagerly(model, video)[1] == pytest.approx(chances, rel=1e-2)


@pytest.mark.parametrize("sparse", [True, False])
def test_half_of_a_sparse_models_members_do_not_see_the_scene(sparse):
    model, video = build(sparse=sparse), paddle.randn([1, 20, 4])
    here, there = (model.embed(own, own.mean(1, keepdim=True)) for own in (video, video + 5))
    same = [np.allclose(a, b, atol=1e-2) for a, b in zip(here.numpy(), there.numpy(), strict=True)]
    assert same == [sparse, False]


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.integers(1, 3000))
def test_groups_hold_each_video_once_with_bounded_padding(lengths, most):
    lengths = np.array(lengths)
    groups = list(alike_groups(lengths, most))
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    for own in (lengths[group] for group in groups):
        assert own.max() <= 2 * own.min()
        assert len(own) == 1 or len(own) * own.max() <= most


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_the_runs_over_a_snippet_add_up_to_its_smoothed_chance(chances):
    runs, middles = weigh_runs(np.array([chances]).T, ["a"]), np.arange(len(chances))[:, None] + 0.5
    over = (runs.starts < middles) & (middles < runs.ends)
    smoothed = np.convolve(np.pad(chances, 1, "edge"), [1 / 3] * 3, "valid")
    assert over @ runs.scores == pytest.approx(smoothed, abs=0.051)
    assert ((runs.scores > 0) & (runs.scores <= 1)).all()


def settings_of(recipe, **changes):
    return load_settings(WeakSettings, recipe, changes, "weak")


@pytest.mark.parametrize(
    "changes",
    [{"network.modules": "base"}, {"train.instance_weight": 1}, {"network.kind": "affinity"}],
)
def test_a_setting_of_the_papers_model_brings_its_recipe(changes):
    assert settings_of("default", **changes) == settings_of("affinity", **changes)
    assert settings_of("default").network.kind == "class_sets"


def test_a_setting_that_the_model_would_ignore_is_refused():
    with pytest.raises(UserError, match=r"network\.modules .* --config affinity"):
        settings_of("default", **{"network.kind": "class_sets", "network.modules": "base"})
    with pytest.raises(UserError, match=r"train\.noise .* --config default"):
        settings_of("thumos14", **{"train.noise": 1})
