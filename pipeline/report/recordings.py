"""Put the parts that stage 1 cut back on their recording's clock, which is the video file's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pipeline.dataset.parts import Part
from pipeline.formats.labels import Labels, Video
from pipeline.segments import Segments, spans
from pipeline.segments.timeline import to_seconds


@dataclass(frozen=True)
class Recording:
    video: Video  # the time that did not validate is `ignored`
    detections: Segments

    @property
    def labelling(self) -> object:
        """Equal for two runs that label the recording alike."""
        actions, ignored = self.video.actions, self.video.ignored
        return actions.bounds.round(3).tobytes(), tuple(actions.labels), ignored.bounds.tobytes()


def part_of(video: Video) -> Part:
    """A video that was not cut is the one part of itself, even if its name looks like a part's."""
    part, frames = Part.named(video.name), video.timeline.frames
    return part if part and part.end - part.first == frames else Part(video.name, 0, frames)


def _joined(name: str, videos: list[Video], detections: Mapping[str, Segments]) -> Recording:
    parts, fps = list(map(part_of, videos)), videos[0].timeline.fps

    def shifted(rows: Mapping[str, Segments]) -> Segments:
        return Segments.join(
            [
                replace(rows[own.name], bounds=rows[own.name].bounds + to_seconds(part.first, fps))
                for own, part in zip(videos, parts, strict=True)
            ]
        )

    frames = max(part.end for part in parts)
    left_out = to_seconds(spans.gaps([(part.first, part.end) for part in parts], frames), fps)
    actions = shifted({video.name: video.actions for video in videos})
    whole = replace(
        videos[0], name=name, actions=actions, frames=frames, ignored=Segments.of(left_out)
    )
    return Recording(whole, shifted(detections))


def recordings_of(labels: Labels, detections: Mapping[str, Segments]) -> dict[str, Recording]:
    groups: dict[str, list[Video]] = {}
    for video in sorted(labels.videos.values(), key=part_of):
        groups.setdefault(part_of(video).recording, []).append(video)
    return {name: _joined(name, videos, detections) for name, videos in groups.items()}
