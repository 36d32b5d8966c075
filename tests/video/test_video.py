import json
import os

import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import api
from pipeline.core.errors import UserError
from pipeline.engine.exporting import save_program
from pipeline.formats.features import read_features
from pipeline.video import imagenet
from pipeline.video.reader import neighbourhoods, read_frames, shorter_side
from tests.helpers import tal, write_video

av = pytest.importorskip("av")


def greys(levels, shape=(32, 48)):
    return [np.full((*shape, 3), level, np.uint8) for level in levels]


def shown(path, fps=None):
    return [round(picture.mean() / 20) for picture in read_frames(path, shorter_side(8), fps)]


def test_frames_are_resampled_by_their_timestamps(tmp_path):
    steady = write_video(tmp_path / "a b:c.mp4", greys(range(0, 180, 20)))
    assert shown(steady) == list(range(9))
    assert shown(steady, 10 / 3) == [1, 4, 7]
    assert shown(steady, 20) == np.repeat(range(9), 2).tolist()
    assert len(shown(steady, 0.01)) == 1
    varying = write_video(
        tmp_path / "b.mkv", greys([0, 20, 40, 60]), times_ms=[5000, 5300, 5320, 5500]
    )
    assert shown(varying, 10) == [0, 0, 0, 2, 2, 3]


def test_metadata_that_is_not_utf8_does_not_matter(tmp_path):
    path = write_video(tmp_path / "a.mp4", greys([0, 20]))
    content = path.read_bytes()
    assert b"VideoHandler" in content
    path.write_bytes(content.replace(b"VideoHandler", "乒乓球比赛录".encode("gbk")))
    assert shown(path) == [0, 1]


def test_rotation_is_honoured(tmp_path):
    [picture] = greys([0])
    picture[:8] = 255  # the top, which a quarter turn anticlockwise takes to the left
    [upright] = read_frames(
        write_video(tmp_path / "a.mp4", [picture], rotation=90), shorter_side(32)
    )
    assert upright.shape == (48, 32, 3)
    assert upright[:, :6].mean() > 200


@pytest.fixture
def resnet(tmp_path):
    paddle.seed(0)
    model = paddle.vision.models.resnet18(num_classes=0)
    model.eval()
    for values in model.state_dict().values():
        if values.ndim == 1:  # an untrained batch norm changes nothing, and would hide mistakes
            values.set_value(values + paddle.uniform(values.shape, min=-0.3, max=0.3))
    paddle.save(model.state_dict(), path := str(tmp_path / "w.pdparams"))
    return model, api.Extract(backbone="resnet18", weights=path, size=32)


def test_resnet_features_are_those_of_its_weights_and_a_bad_video_costs_only_itself(
    resnet, tmp_path
):
    model, settings = resnet[0], resnet[1].model_copy(update={"motion": False})
    video = write_video(tmp_path / "videos/好.mp4", greys(range(0, 220, 20)))
    (tmp_path / "videos/bad.mp4").write_bytes(video.read_bytes()[:300])
    with pytest.raises(UserError, match=r"bad\.mp4"):
        api.extract([tmp_path / "videos"], tmp_path / "out", settings, fps=10)
    features = read_features(tmp_path / "out/好.pkl")
    pictures = np.stack(list(read_frames(video, lambda *_: (32, 32))))
    planes = ((pictures - imagenet.MEAN) / imagenet.DEVIATION).transpose(0, 3, 1, 2)
    expected = model(paddle.to_tensor(planes)).flatten(1).numpy()
    assert np.abs(features.values - expected).max() < 1e-3 * expected.max()
    assert (features.fps, features.extractor[:9]) == (10, "resnet18-")
    assert api.Extract().like(features.extractor) == settings.model_copy(update={"weights": None})
    with pytest.raises(UserError, match="another extractor or rate"):
        api.extract([video], tmp_path / "out", settings, fps=5)


def test_motion_features_say_when_and_how_high_and_still_show_what_stays(resnet, tmp_path):
    pictures = greys([100] * 9, (128, 128))
    for picture in pictures[5:]:
        picture[:16] = 200
    video = write_video(tmp_path / "a.mkv", pictures, codec="ffv1")
    [path] = api.extract([video], tmp_path, resnet[1].model_copy(update={"size": 256}), fps=10)
    values = read_features(path).values.reshape(9, 128, 4)
    change = np.abs(values - values[0]).mean(axis=1)  # (frames, bands)
    assert change[:4].max() < 1e-3 < change[8, 0] < change[4:6, 0].min() / 3
    assert change[:, 3].max() < 1e-3


@given(st.lists(st.integers(), max_size=8), st.integers(0, 5))
def test_neighbourhoods_repeat_the_ends(items, reach):
    padded = items[:1] * reach + items + items[-1:] * reach
    expected = [tuple(padded[i : i + 2 * reach + 1]) for i in range(len(items))]
    assert list(neighbourhoods(items, reach)) == expected


def test_a_clip_model_gives_one_row_a_frame(tmp_path):
    class Shifted(paddle.nn.Layer):  # shaped like PP-TSM: frames fold into the batch
        def __init__(self):
            super().__init__()
            self.conv = paddle.nn.Conv2D(3, 5, 1)

        def forward(self, clips):
            return self.conv(clips.reshape([-1, 3, 8, 8])).mean(axis=[2, 3])

    prefix = save_program(Shifted(), [[None, 4, 3, 8, 8]], tmp_path / "model")
    video = write_video(tmp_path / "a.mp4", greys(range(0, 200, 20)))
    [path] = api.extract([video], tmp_path, api.Extract(model=prefix, crop=True), fps=10)
    assert (
        len(np.unique(read_features(path).values, axis=0)) == len(read_features(path).values) == 10
    )


def test_from_a_video_to_subtitles_and_clips(filmed, tmp_path):
    assert json.loads((filmed / "run/export/validation/metrics.json").read_text())["auc"] > 50
    video = next((filmed / "data").glob("*0.mp4"))
    outputs = "--out", tmp_path / "a.srt", "--clips", tmp_path / "clips"
    assert tal("predict", video, "--run", filmed / "run", *outputs, "--top", 2) == 0
    assert (tmp_path / "a.srt").read_text().count(" --> ") >= 2
    clips = list((tmp_path / "clips").iterdir())
    assert len(clips) == 2
    assert all(8 <= len(shown(clip)) <= 22 and np.median(shown(clip)) > 3 for clip in clips)


def test_another_videos_features_are_set_aside_and_never_passed_off(resnet, tmp_path):
    def extracted(folder, level):
        video = write_video(tmp_path / folder / "match.mp4", greys([level] * 3))
        os.utime(video, (0, 0))
        return api.extract([video], tmp_path / "out", resnet[1])[0].read_bytes()

    monday, tuesday = extracted("monday", 20), extracted("tuesday", 200)
    assert monday != tuesday == extracted("copy", 200)
    assert [path.read_bytes() for path in tmp_path.glob("out/.replaced/*")] == [monday]
