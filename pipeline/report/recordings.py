"""Put the parts that stage 1 cut back on their recording's clock, which is the video file's."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.dataset.parts import by_recording, on_recording_clock, rejoined
from pipeline.formats.labels import Labels, Video
from pipeline.segments import Segments


@dataclass(frozen=True)
class Recording:
    video: Video  # the time that did not validate is `ignored`
    detections: Segments

    @property
    def labelling(self) -> object:
        """Equal for two runs that label the recording alike."""
        actions, ignored = self.video.actions, self.video.ignored
        return actions.bounds.round(3).tobytes(), tuple(actions.labels), ignored.bounds.tobytes()


def recordings_of(labels: Labels, detections: Mapping[str, Segments]) -> dict[str, Recording]:
    return {
        name: Recording(rejoined(parts), on_recording_clock(parts, detections))
        for name, parts in by_recording(labels).items()
    }
