"""Generated video to time things on: python -m scripts.bench.footage OUT.mp4 SECONDS"""

import sys
from pathlib import Path

import av
import cv2
import numpy as np


def write_footage(
    path: Path, frames: int, height: int, width: int, fps: int, seed: int = 0
) -> Path:
    """H.264 of a textured scene that pans while a patch crosses it."""
    texture = np.random.default_rng(seed).integers(256, size=(90, 160, 3), dtype=np.uint8)
    scene = cv2.resize(texture, (width, height), interpolation=cv2.INTER_CUBIC)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = height, width
        side = height // 3
        for frame in range(frames):
            picture, left = np.roll(scene, frame, axis=1), 3 * frame % (width - side)
            picture[side : 2 * side, left : left + side] = scene[:side, :side]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return path


if __name__ == "__main__":
    write_footage(Path(sys.argv[1]), frames=25 * int(sys.argv[2]), height=720, width=1280, fps=25)
