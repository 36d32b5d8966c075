"""Video in which every frame shows its own number, and a tone sounds at known times."""

from fractions import Fraction

import av
import numpy as np

BITS, RATE = 16, 48_000
WIDTH, HEIGHT = 8 * BITS, 48
CODECS = {
    ".mp4": ("libx264", "aac"),
    ".mkv": ("libx264", "aac"),
    ".mts": ("libx264", "ac3"),
    ".mpg": ("mpeg2video", "mp2"),
    ".avi": ("mpeg4", "pcm_s16le"),
    ".mov": ("libx264", "pcm_s16le"),
}


def picture_of(number):
    """A bar for each bit along the top, and a colour below."""
    picture = np.full((HEIGHT, WIDTH, 3), (200, 60, 40), np.uint8)
    picture[: HEIGHT // 2] = (255 * (number >> np.arange(BITS) & 1)).repeat(8)[:, None]
    return picture


def number_in(picture):
    return int((picture[HEIGHT // 4, 4::8, 1] > 127) @ (1 << np.arange(BITS)))


def write_numbered(path, frames, fps=25, tones_s=None, times_ms=None, tags=None, metadata=None):
    """With `tones_s`, it has sound: silence, but for a tenth of a second from each of those."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture_codec, sound_codec = CODECS[path.suffix.lower()]
    tick = Fraction(1, 1000) if times_ms else 1 / Fraction(fps)
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(picture_codec, fps, {"g": "20", "sc_threshold": "1000000000"})
        settings = {"width": WIDTH, "height": HEIGHT, "pix_fmt": "yuv420p", "time_base": tick}
        for name, value in (settings | (tags or {})).items():
            setattr(stream.codec_context, name, value)
        if tones_s is not None:
            sound = container.add_stream(sound_codec, RATE, layout="stereo")
            at_s = np.arange(round(frames / fps * RATE)) / RATE
            on = sum((start <= at_s) & (at_s < start + 0.1) for start in tones_s)
            samples = np.tile(0.5 * on * np.sin(2000 * np.pi * at_s), (2, 1)).astype(np.float32)
            block = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
            block.sample_rate, block.pts, block.time_base = RATE, 0, Fraction(1, RATE)
            container.mux(sound.encode(block) + sound.encode())
        for number in range(frames):
            frame = av.VideoFrame.from_ndarray(picture_of(number), format="rgb24")
            frame.pts, frame.time_base = times_ms[number] if times_ms else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def pictures_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def numbers_in(path):
    return [number_in(picture) for picture in pictures_of(path)]


def tones_in(path):
    """The second at which each tone begins, and the length of the sound."""
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    loud_s = frames[0].time + np.flatnonzero(abs(samples) > 0.2) / RATE
    return loud_s[np.diff(loud_s, prepend=-1) > 0.05].tolist(), len(samples) / RATE
