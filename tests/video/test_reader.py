from fractions import Fraction

import numpy as np
import pytest

from pipeline.core.errors import UserError
from pipeline.formats import folders
from pipeline.video.reader import duration_s, open_video, read_frames, shorter_side, timed_frames

av = pytest.importorskip("av")
FPS = 25
CODECS = {
    ".mp4": ("libx264", "aac"),
    ".mkv": ("libx264", "aac"),
    ".webm": ("libvpx", "libopus"),
    ".avi": ("mpeg4", "pcm_s16le"),
    ".flv": ("libx264", "aac"),
    ".wmv": ("wmv2", "mp2"),
    ".mpg": ("mpeg2video", "mp2"),
    ".ts": ("mpeg2video", "mp2"),
    ".m2ts": ("libx264", "ac3"),
    ".3gp": ("mpeg4", "aac"),
    ".mxf": ("mpeg2video", "pcm_s16le"),
}


def record(path, frames=40, sound_s=1.6, late_frames=0, options=None):
    """Frame k has the brightness 6 k, over a noisy strip that gives each frame some size."""
    noise = np.random.default_rng(0).integers(256, size=(frames, 16, 64, 3))
    with av.open(str(path), "w", options=options) as container:
        picture = container.add_stream(CODECS[path.suffix][0], FPS, {"g": "10", "b": "2M"})
        picture.codec_context.height, picture.codec_context.width = 64, 64
        sound = container.add_stream(CODECS[path.suffix][1], 48_000, layout="mono")
        for k in range(max(frames, round(sound_s * FPS))):
            if k < frames:
                pixels = np.full((64, 64, 3), 6 * k, np.uint8)
                pixels[48:] = noise[k]
                frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
                frame.pts, frame.time_base = late_frames + k, Fraction(1, FPS)
                container.mux(picture.encode(frame))
            if k < sound_s * FPS:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 48_000, 1920 * k
                container.mux(sound.encode(silence))
        container.mux(picture.encode())
        container.mux(sound.encode())
    return path


def number(picture):
    return round(float(np.median(picture[:24])) / 6 + 0.1)


def numbers(path):
    return [number(picture) for picture in read_frames(path, shorter_side(64), FPS)]


@pytest.mark.parametrize("suffix", CODECS)
def test_each_container_is_read_whole_and_seeks_to_the_frame(suffix, tmp_path):
    # The sound outlasts the picture, which is no sign of truncation.
    path = record(tmp_path / f"a{suffix}", sound_s=1.6 if suffix == ".mxf" else 3)
    assert folders.is_video(path)
    assert numbers(path) == list(range(40))
    assert duration_s(path) == pytest.approx(1.6, abs=0.002)
    for wanted in (0, 9, 10, 25, 39):
        at_s = (wanted + 0.5) / FPS
        with open_video(path) as (container, stream):
            frames = timed_frames(path, container, stream, at_s)
            [frame] = [frame for frame, since_s, until_s in frames if since_s <= at_s < until_s]
        assert number(frame.to_ndarray(format="rgb24")) == wanted


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".flv", ".mxf"])
def test_a_truncated_file_is_refused(suffix, tmp_path):
    index_first = {"movflags": "faststart"} if suffix == ".mp4" else None
    path = record(tmp_path / f"a{suffix}", options=index_first)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(UserError, match=r"truncated, with [01]\.\d s of its 1\.6 s"):
        numbers(path)


def test_a_live_recording_promises_no_length(tmp_path):
    assert numbers(record(tmp_path / "a.mkv", options={"live": "1"})) == list(range(40))


def test_a_broadcast_may_begin_and_end_anywhere(tmp_path):
    path = record(tmp_path / "a.ts")
    content = path.read_bytes()
    path.write_bytes(content[188 * 12 : len(content) * 9 // 10])
    assert set(range(10, 30)) <= set(numbers(path))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_picture_that_starts_after_the_sound_keeps_a_players_times(suffix, tmp_path):
    shown = numbers(record(tmp_path / f"a{suffix}", late_frames=20))
    # The encoder's own silence, about half a frame, counts as sound in some containers.
    assert shown in ([0] * wait + list(range(40)) for wait in (20, 21))


def still(path, planes, pixels="yuv444p", pose=None, **tags):
    """One lossless frame of (3, H, W) YUV values."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"qp": "0"})
        shape = {"height": planes.shape[1], "width": planes.shape[2], "pix_fmt": pixels}
        for name, value in (shape | tags).items():
            setattr(stream.codec_context, name, value)
        if pose:
            stream.set_display_matrix([*pose[:2], 0, *pose[2:], 0, 0, 0, 2**30])
        frame = av.VideoFrame(planes.shape[2], planes.shape[1], pixels)
        for plane, values in zip(frame.planes, planes, strict=True):
            plane.update(np.ascontiguousarray(values))
        for name, value in tags.items():
            setattr(frame, name, value)
        container.mux([*stream.encode(frame), *stream.encode()])
    [picture] = read_frames(path, lambda height, width: (round(height), round(width)))
    return picture.astype(int)


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
@pytest.mark.parametrize("transposed", [False, True])
def test_all_eight_display_matrices_are_honoured(signs, transposed, tmp_path):
    planes = np.full((3, 32, 64), 128, np.uint8)
    planes[0, 4, 8] = 235
    a, d = signs
    matrix = np.array([[0, a], [d, 0]] if transposed else [[a, 0], [0, d]])
    picture = still(tmp_path / "a.mov", planes, pose=(matrix * 2**16).ravel().tolist())[..., 0]
    assert picture.shape == ((64, 32) if transposed else (32, 64))
    # The matrix takes a point (x, y), measured from the centre, to where it is shown.
    x, y = np.array([8 - 31.5, 4 - 15.5]) @ matrix + (np.array(picture.shape[::-1]) - 1) / 2
    assert np.unravel_index(picture.argmax(), picture.shape) == (y, x)


def yuv(rgb, red, blue, full_range=False, bits=8):
    """Planes of one colour. `red` and `blue` are their shares of the luminance."""
    luma = np.dot(rgb, [red, 1 - red - blue, blue])
    u, v = (rgb[2] - luma) / (2 - 2 * blue), (rgb[0] - luma) / (2 - 2 * red)
    levels = [255 * luma, 255 * u, 255 * v] if full_range else [16 + 219 * luma, 224 * u, 224 * v]
    values = np.rint(np.add(levels, [0, 128, 128]) * 2 ** (bits - 8))
    return np.tile(values[:, None, None], (32, 64)).astype(np.uint8 if bits == 8 else np.uint16)


@pytest.mark.parametrize(
    ("shares", "tags"),
    [
        ((0.299, 0.114), {}),
        ((0.2126, 0.0722), {"colorspace": 1, "color_range": 1}),
        ((0.2126, 0.0722), {"colorspace": 1, "color_range": 2}),
        ((0.2627, 0.0593), {"colorspace": 9, "color_range": 1}),
    ],
)
def test_colours_follow_the_tags(shares, tags, tmp_path):
    planes = yuv(np.array([200, 60, 30]) / 255, *shares, tags.get("color_range") == 2)
    assert np.abs(still(tmp_path / "a.mkv", planes, **tags) - [200, 60, 30]).max() <= 2


@pytest.mark.parametrize(
    ("transfer", "signal", "expected"),
    [
        # BT.2408's levels: an 18% grey card (26 nits), and paper white (203 nits).
        (16, [0.38] * 3, [108] * 3),
        (18, [0.38] * 3, [108] * 3),
        (16, [0.58] * 3, [232] * 3),
        (18, [0.75] * 3, [232] * 3),
        (16, [1] * 3, [255] * 3),
        (18, [0] * 3, [0] * 3),
        (16, [0.5326, 0.3270, 0.2201], [232, 0, 0]),  # BT.709's red, as bright as that white
    ],
)
def test_hdr_is_tone_mapped(transfer, signal, expected, tmp_path):
    tags = {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": transfer}
    planes = yuv(signal, 0.2627, 0.0593, bits=10)
    picture = still(tmp_path / "a.mkv", planes, "yuv444p10le", **tags)
    # Near black, the display's gamma magnifies rounding.
    assert (np.abs(picture - expected) <= np.where(np.array(expected) > 0, 2, 20)).all()
