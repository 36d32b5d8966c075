import json

import numpy as np
import paddle
import pytest

from pipeline import api
from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.formats.features import read_features
from pipeline.training.exporting import save_program
from pipeline.video import imagenet
from pipeline.video.extract import PooledResNet
from pipeline.video.reader import read_frames, shorter_side
from tests.helpers import write_video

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


def test_rotation_is_honoured(tmp_path):
    [picture] = greys([0])
    picture[:8] = 255  # the top, which a quarter turn anticlockwise takes to the left
    [upright] = read_frames(
        write_video(tmp_path / "a.mp4", [picture], rotation=90), shorter_side(32)
    )
    assert upright.shape == (48, 32, 3)
    assert upright[:, :6].mean() > 200


def test_resnet_features_are_those_of_its_weights_and_a_bad_video_costs_only_itself(tmp_path):
    paddle.seed(0)
    model = PooledResNet("resnet18")
    paddle.save(model.resnet.state_dict(), str(tmp_path / "w.pdparams"))
    video = write_video(tmp_path / "videos/好.mp4", greys(range(0, 220, 20)))
    (tmp_path / "videos/bad.mp4").write_bytes(video.read_bytes()[:300])
    settings = api.Extract(backbone="resnet18", weights=str(tmp_path / "w.pdparams"), size=32)
    with pytest.raises(UserError, match=r"bad\.mp4"):
        api.extract([tmp_path / "videos"], tmp_path / "out", settings, fps=10)
    features = read_features(tmp_path / "out/好.pkl")
    pictures = (
        np.stack(list(read_frames(video, lambda *_: (32, 32)))) - imagenet.MEAN
    ) / imagenet.DEVIATION
    model.eval()
    expected = model(paddle.to_tensor(pictures.transpose(0, 3, 1, 2))).numpy()
    assert np.abs(features.values - expected).max() < 1e-3 * expected.max()
    assert (features.fps, features.extractor[:9]) == (10, "resnet18-")
    with pytest.raises(UserError, match="another extractor or rate"):
        api.extract([video], tmp_path / "out", settings, fps=5)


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
    options = [
        "--run",
        filmed / "run",
        "--out",
        tmp_path / "a.srt",
        "--clips",
        tmp_path / "clips",
        "--top",
        2,
    ]
    assert main(["predict", str(video), *map(str, options)]) == 0
    assert (tmp_path / "a.srt").read_text().count(" --> ") >= 2
    clips = list((tmp_path / "clips").iterdir())
    assert len(clips) == 2
    assert all(8 <= len(shown(clip)) <= 22 and np.median(shown(clip)) > 3 for clip in clips)
