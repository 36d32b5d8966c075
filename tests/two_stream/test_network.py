"""The parameter counts and checks that follow from the published definitions."""

import numpy as np
import paddle
import pytest

from pipeline.core.errors import UserError
from pipeline.engine.tensors import run_eagerly, weights_of
from pipeline.formats.recipes import load_settings
from pipeline.training.optimizers import learning_rate, make_optimizer
from pipeline.training.settings import Optimizer
from pipeline.two_stream.fusion import ConvFusion, Fusion, Tower, gaussian
from pipeline.two_stream.inputs import CHANNELS
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import FAMILY, STREAMS, TwoStreamSettings
from pipeline.video.backbones import build_stages

RNG = np.random.default_rng(0)


def paper(backbone="vgg16", **fusion):
    changes = {f"{name}.backbone": backbone for name in STREAMS} | {"fusion": fusion}
    return load_settings(TwoStreamSettings, "ucf101", changes, FAMILY)


def streams_of(settings, classes=101):
    layer = settings.fusion.layer
    return {name: Stream(settings.stream(name), CHANNELS[name], classes, layer) for name in STREAMS}


def count(*layers):
    named = [pair for layer in layers for pair in layer.named_parameters()]
    return sum(np.prod(p.shape) for name, p in named if not name.endswith(("_mean", "_variance")))


def maps(*shape):
    return paddle.to_tensor(RNG.random(shape, np.float32))


@pytest.mark.parametrize(
    ("backbone", "spatial", "temporal"),
    [
        ("vggm", 90_627_813, 90_707_781),
        pytest.param("vgg16", 134_674_341, 134_684_133, marks=pytest.mark.slow),
        ("resnet50", 23_714_981, 23_768_293),
        ("resnet101", 42_707_109, 42_760_421),
        ("resnet152", 58_350_757, 58_404_069),
    ],
)
def test_the_streams_have_the_published_sizes(backbone, spatial, temporal):
    assert list(map(count, streams_of(paper(backbone)).values())) == [spatial, temporal]


def test_one_tower_fusions_of_vggm_have_the_derived_sizes():
    streams = streams_of(paper("vggm"))
    trunks = count(*(stream.stages for stream in streams.values()))
    sizes = {"sum": 97_236_421, "max": 97_236_421, "conv": 97_761_221, "concat": 172_733_893}
    for join, size in sizes.items():
        fusion = Fusion(streams, paper("vggm", join=join, other_head="removed").fusion)
        assert trunks + count(fusion) == size


@pytest.mark.slow
def test_the_final_model_has_the_derived_sizes():
    streams = streams_of(paper())
    trunks = count(*(stream.stages for stream in streams.values()))
    assert count(Fusion(streams, paper().fusion)) == 254_075_594 == 283_514_762 - trunks
    assert trunks + count(Fusion(streams, paper(other_head="removed").fusion)) == 163_555_109


def test_vggm_has_the_published_sides_and_normalisation():
    values, sides = 200 * maps(1, 3, 224, 224), []
    for layer in [layer for stage in build_stages("vggm") for layer in stage]:
        before, values = values.numpy(), layer(values)
        sides.append(values.shape[-1])
        if isinstance(layer, paddle.nn.LocalResponseNorm):
            expected = before[:, 4] / (2 + 1e-4 * (before[:, 2:7] ** 2).sum(axis=1)) ** 0.75
            np.testing.assert_allclose(values.numpy()[:, 4], expected, rtol=1e-4)
    sides.append(Stream(paper("vggm").spatial, 3, 2).head.hidden[0](values).shape[-1])
    assert list(dict.fromkeys(sides)) == [109, 54, 26, 13, 6]


def test_fresh_conv_fusion_is_a_weighted_sum():
    a, b = maps(2, 4, 3, 3), maps(2, 4, 3, 3)
    fused = ConvFusion((4, 4), 4, paper(join="conv").fusion)(a, b)
    np.testing.assert_allclose(fused.numpy(), (0.25 * a + 0.75 * b).numpy(), rtol=1e-3)


@pytest.mark.parametrize("into", [0, 1])
def test_conv_fusion_of_unequal_widths_starts_as_the_receiver(into):
    both = maps(2, 6, 3, 3), maps(2, 4, 3, 3)
    fusion = ConvFusion((6, 4), (6, 4)[into], paper(join="conv", start=(0, 1)).fusion)
    np.testing.assert_allclose(fusion(*both).numpy(), both[into].numpy(), rtol=1e-3)


def test_fresh_conv3d_is_a_gaussian_blur_of_that_sum():
    assert count(ConvFusion((512, 512), 512, paper().fusion)) == 14_156_288
    entries = gaussian()[[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]]
    np.testing.assert_allclose(entries, [0.092261, 0.055959, 0.033941, 0.020586], atol=1e-6)
    ones = paddle.ones([10, 2, 4, 4])  # two clips of five samples
    fused = ConvFusion((2, 2), 2, paper().fusion)(4 * ones, 8 * ones).numpy()
    found = fused[[2, 4, 5, 5, 5], 0, [1, 1, 1, 0, 0], [1, 1, 1, 1, 3]]
    np.testing.assert_allclose(found, 7 * 0.725931 ** np.array([0, 1, 1, 2, 3]), rtol=1e-3)


def test_the_3d_pool_ignores_order_and_is_the_heads_own_pool_for_one_sample():
    stream, values = Stream(paper("resnet18").spatial, 3, 4), maps(5, 512, 2, 2).numpy()
    tower, single = Tower(stream, paper().fusion), Tower(stream, paper(samples=1).fusion)
    [logits] = run_eagerly(tower, values)
    np.testing.assert_array_equal(logits, run_eagerly(tower, values[::-1].copy())[0])
    assert np.abs(logits - run_eagerly(tower, values[[0] * 5])[0]).max() > 1e-3
    stream.eval()
    expected = stream.head(paddle.to_tensor(values[:1])).numpy()
    np.testing.assert_array_equal(run_eagerly(single, values[:1])[0], expected)


def test_the_temporal_stems_start_from_the_rgb_one_unscaled():
    def stem(backbone, channels):
        paddle.seed(0)
        return build_stages(backbone, channels)[0][0]

    plane = maps(1, 1, 9, 9)
    rgb, flow = (stem("vggm", n)(plane.tile([1, n, 1, 1])).numpy() for n in (3, 20))
    np.testing.assert_allclose(flow, 20 / 3 * rgb, atol=1e-2)
    rgb, flow = (stem("resnet18", n).weight.numpy() for n in (3, 20))
    np.testing.assert_array_equal(flow, rgb[:, ([0, 1, 2, 2, 1, 0] * 4)[:20]])


@pytest.mark.parametrize(("backbone", "layer"), [("resnet18", 3), ("resnet18", 5), ("vggm", 3)])
@pytest.mark.parametrize("join", ["sum", "max", "concat", "conv"])
def test_fusing_a_map_with_itself_gives_the_streams_own_logits(backbone, layer, join):
    small = {"backbone": backbone, "head": "max", "size": 96}
    fusion = {"join": join, "layer": layer, "samples": 1, "other_head": "removed"}
    changes = {"spatial": small, "temporal": small, "fusion": fusion}
    settings = load_settings(TwoStreamSettings, "ucf101", changes, FAMILY)
    stream = Stream(settings.spatial, 3, 4, layer)
    own, _, expected = run_eagerly(stream, maps(2, 3, 96, 96).numpy())
    fusion, half = Fusion(dict.fromkeys(STREAMS, stream), settings.fusion), join == "sum"
    [logits] = run_eagerly(fusion, *[own / (1 + half)] * 2)
    np.testing.assert_allclose(logits[:, 0], expected, atol=1e-2 * np.abs(expected).max())


def test_bilinear_fusion_classifies_the_normalised_root_of_outer_products():
    settings = paper("resnet18", join="bilinear", layer=2, samples=2, other_head="removed")
    fusion = Fusion(streams_of(settings, 3), settings.fusion)
    a, b = maps(2, 64, 3, 3).numpy(), maps(2, 64, 3, 3).numpy()
    roots = np.sqrt(np.einsum("tihw,tjhw->ij", a, b)).ravel()
    expected = roots / np.linalg.norm(roots) @ weights_of(fusion)["fused.classifier.weight"]
    np.testing.assert_allclose(run_eagerly(fusion, a, b)[0].ravel(), expected, atol=1e-5)


def test_the_temporal_head_never_sees_rgb_and_a_smaller_map_is_padded():
    settings = paper("resnet18", join="conv", pool3d=False)
    fusion, flow = Fusion(streams_of(settings, 3), settings.fusion), maps(5, 512, 2, 2).numpy()
    first, second = (run_eagerly(fusion, maps(5, 512, 3, 3).numpy(), flow) for _ in range(2))
    assert first[0].shape == (1, 5, 3)
    assert not np.allclose(first[0], second[0])
    np.testing.assert_array_equal(first[1], second[1])


def test_sgd_trains_biases_twice_as_fast_and_undecayed():
    layer = paddle.nn.Linear(1, 1, *[paddle.nn.initializer.Constant(1)] * 2)
    settings = Optimizer(method="sgd", weight_decay=0.5, clip_norm=None)
    optimizer = make_optimizer(settings, layer.parameters())
    optimizer.set_lr(0.1)
    layer(paddle.ones([1, 1])).sum().backward()
    optimizer.step()
    assert [p.item() for p in layer.parameters()] == pytest.approx([1 - 0.1 * 1.5, 1 - 0.2])


def test_the_recipes_hold_the_published_rates():
    def rates(schedule):
        return [learning_rate(schedule, epoch, 1) for epoch in range(schedule.epochs)]

    resnet = load_settings(TwoStreamSettings, "hmdb51-resnet50", family=FAMILY)
    assert rates(paper().spatial) == pytest.approx(
        np.repeat([1e-3, 5e-4, 5e-5, 5e-6], [3, 5, 2, 2])
    )
    assert rates(paper().temporal) == pytest.approx(np.repeat([5e-4, 5e-5, 5e-6], [10, 5, 1]))
    assert rates(paper().fusion) == pytest.approx([1e-3, 1e-3, 1e-4, 1e-5, 1e-6])
    assert rates(resnet.spatial) == pytest.approx([1e-2, 1e-2, 1e-2, 1e-3, 1e-4])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fusion.join": "sum"}, "one width"),
        ({"spatial": {"backbone": "vgg16", "depth": 5, "head": "published"}}, "224 or more"),
    ],
)
def test_streams_that_cannot_be_fused_are_refused_before_any_work(changes, cause):
    with pytest.raises(UserError, match=cause):
        load_settings(TwoStreamSettings, "default", changes, FAMILY)


@pytest.mark.parametrize(("channels", "third"), [(3, "2.2"), (20, "2.1")])
def test_vggm_names_its_weights_as_stored_runs_do(channels, third):
    names = paddle.nn.LayerList(build_stages("vggm", channels)).state_dict()
    layers = ["0.0", "1.2", third, "3.0", "4.0"]
    assert list(names) == [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]
