"""The report's timelines: each run's detections under the labels that it was scored against."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipeline.report.mistakes import Pair
from pipeline.report.outcome import Outcome
from pipeline.segments import Segments


def _rows(rows: Segments, scored: bool) -> list[list[Any]]:
    columns = rows.bounds.round(3).tolist(), rows.labels.tolist(), rows.scores.round(4).tolist()
    return [
        [*bounds, label, score if scored else None]
        for bounds, label, score in zip(*columns, strict=True)
    ]


def _link(video: Path, page: Path) -> str:
    """Relative where it can be, so that a folder with both can be moved."""
    try:
        return quote(os.fsencode(Path(os.path.relpath(video, page.parent.resolve())).as_posix()))
    except ValueError:  # they are on different Windows drives
        return video.resolve().as_uri()


class Viewer:
    def __init__(self, runs: Sequence[Outcome], page: Path) -> None:
        self.videos: list[dict[str, Any]] = []
        self._places: dict[tuple[str, str], tuple[int, int, int]] = {}
        # Two data folders can use one name for different videos, which their lengths tell apart.
        holders: dict[tuple[str, int], list[Outcome]] = {}
        for run in runs:
            for name, recording in run.recordings.items():
                length_s = round(recording.video.timeline.duration_s)
                holders.setdefault((name, length_s), []).append(run)
        for (name, _), own in holders.items():
            self._add(name, own, page, show_runs=len(own) < len(runs))

    def _add(self, name: str, runs: list[Outcome], page: Path, show_runs: bool) -> None:
        by_labels: dict[object, list[Outcome]] = {}
        for run in runs:
            by_labels.setdefault(run.recordings[name].video.labelling, []).append(run)
        tracks: list[dict[str, Any]] = []
        for alike in by_labels.values():
            whose = f" of {', '.join(run.name for run in alike)}" if len(by_labels) > 1 else ""
            truth_at, labelled = len(tracks), alike[0].recordings[name].video
            tracks.append({"name": f"Labels{whose}", "rows": _rows(labelled.actions, scored=False)})
            for run in alike:
                self._places[run.name, name] = len(self.videos), truth_at, len(tracks)
                rows = _rows(run.recordings[name].detections, scored=True)
                tracks.append({"name": f"Detections of {run.name}", "rows": rows})
            for track in tracks[truth_at:]:
                track["shaded"] = labelled.ignored.bounds.tolist()
        video = runs[0].recordings[name].video
        link = next((_link(run.footage[name], page) for run in runs if name in run.footage), None)
        only = f" (only in {', '.join(run.name for run in runs)})" if show_runs else ""
        self.videos.append(
            {
                "name": name,
                "title": name + only,
                "duration": video.timeline.duration_s,
                "link": link,
                "tracks": tracks,
            }
        )

    def place(self, run: Outcome, pair: Pair) -> dict[str, int]:
        """Where the page finds a mistake: at its detection, or else at its action."""
        video, truth_at, found_at = self._places[run.name, pair.video]
        row = pair.detection or pair.action
        assert row is not None
        track = found_at if pair.detection else truth_at
        return {"data-video": video, "data-track": track, "data-row": row.position}
