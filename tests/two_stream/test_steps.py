import itertools
import json
import shutil

import numpy as np
import pytest

from pipeline import api
from pipeline.core.errors import UserError
from pipeline.engine.tensors import weights_of
from pipeline.formats.clip_frames import PARTS, Clip
from pipeline.formats.features import read_features
from pipeline.formats.files import load_arrays
from pipeline.formats.recipes import load_settings
from pipeline.runs.folder import Run
from pipeline.runs.paths import RunPaths
from pipeline.training.loop import Trainer
from pipeline.two_stream import data as clip_data
from pipeline.two_stream.clips import ClipSet
from pipeline.two_stream.settings import FAMILY, STREAMS, Flow, TwoStreamSettings
from pipeline.two_stream.task import FusionTask, StreamTask
from pipeline.two_stream.training import stream_task
from tests.helpers import TINY, TINY_STREAMS, moving_square, tal, write_clips, write_video

pytest.importorskip("cv2")


def two_stream(*words, **settings):
    return tal("two-stream", *words, **TINY_STREAMS | {"device": TINY["device"]} | settings)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classified")
    assert two_stream("train", "--data", write_clips(folder / "data"), "--run", folder / "run") == 0
    return folder


def opened(trained, changes):
    """The trained run under other settings, and its clips."""
    settings = load_settings(TwoStreamSettings, "default", TINY_STREAMS | changes, FAMILY)
    paths = RunPaths(trained / "run")
    return Run(paths, trained / "data", settings), ClipSet.load(paths)


def test_fusion_tells_apart_what_neither_stream_can(trained, capsys):
    """Classes are a colour and a direction, which a frame and its flow each show one of."""
    scores = api.train_classifier(trained / "data", trained / "run")
    assert "up to date" in capsys.readouterr().out
    assert max(scores["spatial"].top1, scores["temporal"].top1) < 100
    assert scores["late"].top1 == scores["fused"].top1 == 100
    held_out = json.loads((trained / "run/export/validation/classes.json").read_text())
    assert {name.rpartition("/")[2] for name in held_out} == {"10.mp4", "11.mp4"}
    assert tal("report", "--run", trained / "run") == 0
    page = (trained / "run/report.html").read_text()
    assert page.count('class="confusion"') == 4
    assert "&lt;b&gt;红" in page and "<b>" not in page


def test_odd_clips_are_classified_and_a_corrupt_one_costs_only_itself(trained, tmp_path, capsys):
    pictures, clips = moving_square(99, 0, 1), tmp_path / "clips"
    write_video(clips / "plain.mp4", pictures)
    write_video(clips / "one frame.mp4", pictures[:1])
    write_video(clips / "grey.mkv", pictures, codec="ffv1", pixels="gray")
    write_video(
        clips / "strip.mov", [own[:3, :47] for own in pictures], codec="png", pixels="rgb24"
    )
    write_video(clips / "uneven.mkv", pictures[:8], times_ms=[0, 90, 210, 290, 420, 500, 580, 700])
    (clips / "bad.mp4").write_bytes((clips / "plain.mp4").read_bytes()[:400])
    export = shutil.copytree(trained / "run/export", tmp_path / "copied")
    assert tal("two-stream", "predict", clips, "--run", export, "--out", tmp_path / "out.json") == 2
    assert "bad.mp4" in capsys.readouterr().err
    found = json.loads((tmp_path / "out.json").read_text())
    assert sorted(found) == ["grey", "one frame", "plain", "strip", "uneven"]
    for rows in found.values():
        scores = [row["score"] for row in rows]
        assert (scores, sum(scores)) == (sorted(scores, reverse=True), pytest.approx(1))
    assert found["plain"][0]["label"] == found["uneven"][0]["label"] == "<b>红 down"


def test_a_corrupt_clip_is_named_and_the_flow_is_kept(trained, tmp_path, capsys, monkeypatch):
    data = shutil.copytree(trained / "data", tmp_path / "data")
    (data / "blue up/6.mp4").write_bytes(b"not a video")
    assert two_stream("flow", "--data", data, "--run", tmp_path / "run") == 2
    assert "blue up/6.mp4" in capsys.readouterr().err
    assert len(list(tmp_path.glob("run/features/*.npz"))) == 23
    made, make_clip = [], clip_data.make_clip
    monkeypatch.setattr(clip_data, "make_clip", lambda *a: made.append(a[0].name) or make_clip(*a))
    assert two_stream("flow", "--data", data, "--run", tmp_path / "next", skip_missing=True) == 0
    assert made == ["6.mp4"]


def test_copies_stay_on_one_side_and_cached_clips_outlive_their_files(trained, tmp_path):
    data, run = shutil.copytree(trained / "data", tmp_path / "data"), RunPaths(tmp_path / "run")
    shutil.copy(data / "blue up/11.mp4", data / "blue up/1 (copy).mp4")
    assert two_stream("flow", "--data", data, "--run", run.root) == 0
    clips = ClipSet.load(run)
    assert not {own.key for own in clips.train} & {own.key for own in clips.held_out}
    shutil.rmtree(data)
    assert two_stream("spatial", "--run", run.root, **{"spatial.epochs": 0}) == 0
    assert ClipSet.load(run).train_names == clips.train_names


def test_no_held_out_clip_shares_its_scene_with_a_training_clip(tmp_path):
    rng = np.random.default_rng(0)
    courts = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (200, 200, 30)]
    for label, number in itertools.product("ab", range(4)):
        picture = rng.integers(8, size=(32, 32, 3)) + courts[(number + (label == "b")) % 4]
        write_video(tmp_path / f"data/{label}/{number}.mp4", [picture.astype(np.uint8)] * 2)
    assert (
        two_stream(
            "flow", "--data", tmp_path / "data", "--run", tmp_path / "run", hold_out="scenes"
        )
        == 0
    )
    clips = ClipSet.load(RunPaths(tmp_path / "run"))
    train, held_out = (
        {(int(clip.name[2]) + (clip.label == "b")) % 4 for clip in part}
        for part in (clips.train, clips.held_out)
    )
    assert (len(train), len(held_out), train & held_out) == (3, 1, set())


def test_testing_runs_no_frame_twice_for_a_view(trained):
    classifier, seen = api.load_classifier(trained / "run", TINY["device"]), []

    def noting(program):
        return lambda inputs: seen.extend(row.tobytes() for row in inputs) or program(inputs)

    classifier.streams = {name: noting(own) for name, own in classifier.streams.items()}
    rng = np.random.default_rng(0)
    shapes = [(32, 48, 3), (2, 32, 48)]
    clip = Clip.of([rng.integers(256, size=s, dtype="B") for s in shapes] for _ in range(14))
    assert len(classifier.logits(clip)) == 4
    assert len(seen) == len(set(seen)) >= 2 * (8 + 4)


@pytest.mark.parametrize("other_head", ["trained", "fixed"])
def test_a_fusion_step_does_no_backward_work_in_what_is_frozen(trained, tmp_path, other_head):
    changes = {"fusion": {"other_head": other_head, "into": "spatial", "layer": 2, "epochs": 1}}
    run, clips = opened(trained, changes)
    settings = run.settings
    streams = {name: stream_task(name, run, clips).model for name in STREAMS}
    task, outputs = FusionTask(settings, clips, streams), []
    for stream in streams.values():
        stream.stages[1].register_forward_post_hook(lambda _, __, maps: outputs.append(maps))
    layers = [*streams.values(), task.model.other, task.model.fused]
    before = list(map(weights_of, layers))
    Trainer(task, settings.fusion, settings, tmp_path).fit()
    moved = [
        any((own[name] != values).any() for name, values in weights_of(layer).items())
        for own, layer in zip(before, layers, strict=True)
    ]
    assert moved == [False, False, other_head == "trained", True]
    assert {maps.stop_gradient for maps in outputs} == {True}


@pytest.mark.parametrize("method", ["sgd", "adamw"])
def test_a_stream_thaws_on_time_and_resumes_to_the_same_weights(trained, tmp_path, method):
    start = shutil.copy(trained / "run/train/spatial/best.npz", tmp_path / "start.npz")
    own = {
        "weights": start,
        "frozen_epochs": 1,
        "epochs": 2,
        "steps_per_epoch": 2,
        "method": method,
    }
    run, clips = opened(trained, {"spatial": own})
    settings = run.settings

    def fit(folder, stop_at=None):
        task = stream_task("spatial", run, clips)

        def before_steps(epoch):
            if epoch == stop_at:
                raise KeyboardInterrupt
            StreamTask.before_steps(task, epoch)

        task.before_steps = before_steps
        Trainer(task, settings.spatial, settings, tmp_path / folder).fit()

    def stem(path):
        return load_arrays(path, "checkpoint")[0]["stages.0.0.weight"]

    with pytest.raises(KeyboardInterrupt):
        fit("stopped", stop_at=1)
    np.testing.assert_array_equal(stem(tmp_path / "stopped/last.npz"), stem(start))
    fit("stopped")
    fit("whole")
    np.testing.assert_array_equal(*(stem(tmp_path / f"{n}/last.npz") for n in ("stopped", "whole")))
    assert (stem(tmp_path / "whole/last.npz") != stem(start)).any()


def test_existing_jpeg_folders_are_read_as_they_are(trained, tmp_path):
    data, lines = tmp_path / "data", []
    for number, video in enumerate(sorted(trained.glob("data/blue*/1[01].mp4"))):
        clip = clip_data.make_clip(video, None, Flow(side=32))
        for part, parent in zip(PARTS, ("jpegs_256", "tvl1_flow/u", "tvl1_flow/v"), strict=True):
            (folder := data / parent / f"v_{number}").mkdir(parents=True)
            for frame, jpeg in enumerate(clip.jpegs[part][: None if part == "rgb" else -1], 1):
                jpeg.tofile(folder / f"frame{frame:06}.jpg")
        lines.append(f"{video.parent.name}/V_{number}.avi")
    (data / "trainlist01.txt").write_text("\n".join(lines[::2]))
    (data / "testlist01.txt").write_text("\n".join(lines[1::2]))
    brief = {f"{name}.steps_per_epoch": 1 for name in STREAMS}
    paper = {"views": {"crops": "paper", "test": "whole"}, "flips": True, "fusion.join": "late"}
    scores = api.train_classifier(data, tmp_path / "run", None, TINY_STREAMS | brief | paper)
    assert np.sum(scores["fused"].confusion) == 2
    assert not list(tmp_path.glob("run/features/*.npz"))
    card = api.load_classifier(tmp_path / "run").card
    assert (card.fps, card.flow.method) == (None, "tvl1")  # new videos must be made alike
    replaced = shutil.copy(data / "tvl1_flow/v/v_0/frame000005.jpg", data / "tvl1_flow/u/v_0")
    api.train_classifier(data, tmp_path / "run")
    assert list(tmp_path.glob("run/replaced/*temporal*")), f"{replaced} went unnoticed"
    shutil.rmtree(data / "tvl1_flow/v/v_1")
    with pytest.raises(UserError, match="V_1: its folders in tvl1_flow are missing"):
        api.train_classifier(data, tmp_path / "run")


def test_the_streams_extract_rgb_then_flow_features(trained, tmp_path):
    def features(colour, direction, fps):
        name = f"{colour}{direction}{fps}"
        video = write_video(tmp_path / f"{name}.mp4", moving_square(0, colour, direction))
        [path] = api.extract([video], tmp_path, api.Extract(model=trained / "run"), fps)
        return read_features(path).values

    base, recoloured, reversed_ = features(0, 1, 25), features(2, 1, 25), features(0, -1, 25)
    assert (base.shape, features(0, 1, 5).shape) == ((35, 128), (7, 128))
    colour, direction = (np.abs((own - base).mean(axis=0)) for own in (recoloured, reversed_))
    assert colour[:64].mean() > 2 * direction[:64].mean()
    assert direction[64:].mean() > 2 * colour[64:].mean()


@pytest.mark.slow
def test_the_vgg16_recipe_trains_and_tests_on_real_clips(shared, tmp_path):
    for label in ("serve", "smash"):
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in (1, 2):
            shutil.copy(shared / f"tennis/{label}/{label}{number}.mp4", tmp_path / "data" / label)
    brief = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2}
    changes = dict.fromkeys((*STREAMS, "fusion"), brief) | {"fps": 7, "device": TINY["device"]}
    scores = api.train_classifier(tmp_path / "data", tmp_path / "run", "ucf101", changes)
    assert [np.sum(score.confusion) for score in scores.values()] == [2] * 4


@pytest.mark.parametrize(
    "fusion",
    [
        {"join": "bilinear", "pool3d": False, "other_head": "removed"},
        {"join": "concat", "into": "spatial", "other_head": "trained"},
        {"join": "max", "layer": 1, "samples": 1},
    ],
)
def test_other_fusions_train_and_export_on_maps_of_two_sizes(trained, fusion):
    brief = {f"{name}.epochs": 0 for name in STREAMS} | {"spatial.size": 48, "fusion": fusion}
    changes = TINY_STREAMS | brief | {"validation_share": 0.1, "views.test_samples": 1}
    scores = api.train_classifier(trained / "data", trained / "fusions", "default", changes)
    assert np.sum(scores["fused"].confusion) == 4
    assert api.load_classifier(trained / "fusions").card.fusion.join == fusion["join"]
