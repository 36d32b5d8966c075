"""The file that `tal review` keeps: labels in ActivityNet's schema, and the decisions behind them.

Both are in one file, so that one atomic write saves a change and they never disagree.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, ValidationError, model_validator

from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.formats.labels import IGNORE, Video
from pipeline.formats.names import class_key, clean_text
from pipeline.segments import Array, Segments, spans
from pipeline.segments.matching import lie_in, merged

Seconds = Annotated[FiniteFloat, Field(ge=0)]
Status = Literal["undecided", "accepted", "rejected"]
LEAST_DOUBT_S = 0.05  # an undecided instant leaves this much unchecked on either side
EVER_S = 1e9  # the end of a video of unknown length


class Action(BaseModel, frozen=True):
    start: Seconds
    end: Seconds
    label: Annotated[str, AfterValidator(clean_text)]
    score: FiniteFloat | None = None  # None for an action that a person made
    status: Status

    @model_validator(mode="after")
    def _is_ordered(self) -> "Action":
        if self.end < self.start:
            raise ValueError("an action ends before it starts")
        return self

    @property
    def is_ignored(self) -> bool:
        return class_key(self.label) == IGNORE


def _actions(rows: Segments, status: Status) -> list[Action]:
    scores = rows.scores.tolist() if status == "undecided" else [None] * len(rows)
    return [
        Action(start=max(start, 0), end=max(end, 0), label=label, score=score, status=status)
        for (start, end), label, score in zip(
            rows.bounds.tolist(), rows.labels.tolist(), scores, strict=True
        )
    ]


class Decisions(BaseModel):
    """What the page changes."""

    actions: list[Action] = []
    confirmed: list[tuple[Seconds, Seconds]] = []  # spans that hold no action but those accepted
    revision: int = 0  # counts the saves, so that a stale page cannot undo another's


class ReviewedVideo(Decisions):
    duration_s: Seconds | None = None  # unknown for carried-over labels that did not give it
    detected_by: str | None = None  # a fingerprint of the model or file behind the detections
    subset: str | None = None
    tags: list[str] = []

    @classmethod
    def from_labels(cls, video: Video) -> "ReviewedVideo":
        """A labelled video: all checked, but for its ignored spans."""
        duration_s = video.timeline.duration_s if video.is_measured else video.duration_s
        ignored = Segments.of(video.ignored.bounds, labels=[IGNORE] * len(video.ignored))
        actions = _actions(Segments.join([video.actions, ignored]), "accepted")
        has_only_tags = bool(video.tags) and not len(video.actions)
        return cls(
            actions=actions,
            confirmed=[] if has_only_tags else [(0, duration_s or EVER_S)],
            duration_s=duration_s,
            subset=video.subset,
            tags=list(video.tags),
        )

    def lasting(self, duration_s: float) -> "ReviewedVideo":
        """With its file's length. Detections made on a file of another length no longer count."""
        detected_by = self.detected_by if duration_s == self.duration_s else None
        return self.model_copy(update={"duration_s": duration_s, "detected_by": detected_by})

    def _bounds(self, status: Status, ignored: bool = False) -> Array:
        rows = [a for a in self.actions if a.status == status and a.is_ignored == ignored]
        return np.reshape([(action.start, action.end) for action in rows], (-1, 2))

    @property
    def unchecked(self) -> Array:
        """(n, 2) the time that training must leave out.

        Time is checked under an accepted action. It is also checked where it was confirmed or a
        detection was rejected, unless another detection there is still undecided.
        """
        whole_s = self.duration_s or EVER_S
        unseen = spans.gaps([*self.confirmed, *self._bounds("rejected")], whole_s)
        undecided = self._bounds("undecided")
        undecided[undecided[:, 0] == undecided[:, 1]] += (-LEAST_DOUBT_S, LEAST_DOUBT_S)
        empty = spans.gaps([*unseen, *undecided], whole_s)
        unsure = spans.gaps([*empty, *self._bounds("accepted")], whole_s)
        return merged(np.r_[unsure, self._bounds("accepted", ignored=True).clip(0, whole_s)])

    def with_detections(self, detections: Segments, detected_by: str) -> "ReviewedVideo":
        """New detections replace the undecided ones, except where the time is mostly checked."""
        decided = [action for action in self.actions if action.status != "undecided"]
        unchecked = self.model_copy(update={"actions": decided}).unchecked
        checked = Segments.of(spans.gaps(unchecked, self.duration_s or EVER_S))
        settled = {(action.start, action.end) for action in decided}
        fresh = [
            action
            for action in _actions(detections[~lie_in(detections, checked)], "undecided")
            if (action.start, action.end) not in settled
        ]
        changes = {"actions": decided + fresh, "revision": self.revision + 1}
        return self.model_copy(update=changes | {"detected_by": detected_by})

    def entry(self) -> dict[str, Any] | None:
        """The video as training reads it; None while none of it is checked."""
        accepted = sorted(
            (action.start, action.end, action.label)
            for action in self.actions
            if action.status == "accepted" and not action.is_ignored
        )
        rows: list[dict[str, Any]] = [{"label": c, "segment": [s, e]} for s, e, c in accepted]
        unchecked = self.unchecked.tolist()
        if unchecked != [[0, self.duration_s or EVER_S]] or accepted:
            rows += [{"label": IGNORE, "segment": span} for span in unchecked]
        elif not self.tags:
            return None
        facts = {"duration": self.duration_s, "subset": self.subset}
        known = {key: value for key, value in facts.items() if value is not None}
        return known | {"annotations": rows + [{"label": tag} for tag in self.tags]}


class ReviewFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.videos: dict[str, ReviewedVideo] = {}
        self._content: dict[str, dict[str, Any]] = {"database": {}, "review": {}}
        self._written_at = self._changed_at()
        if path.exists():
            self._read()

    def _changed_at(self) -> int | None:
        return self.path.stat().st_mtime_ns if self.path.exists() else None

    def _read(self) -> None:
        stored = files.load_json(self.path, "review")
        remedy = "give it as --labels, with another --out"
        try:
            self.videos = {name: ReviewedVideo(**own) for name, own in stored["review"].items()}
        except (ValidationError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{self.path}: its 'review' part is damaged; {remedy}") from error
        self._content = self._content_with(self.videos)
        if stored.get("database") != self._content["database"]:
            raise UserError(
                f"{self.path}: its labels were edited outside tal review, which would undo that; "
                f"{remedy}"
            )

    def _content_with(self, changed: Mapping[str, ReviewedVideo]) -> dict[str, dict[str, Any]]:
        entries = self._content["database"] | {name: own.entry() for name, own in changed.items()}
        decisions = {name: own.model_dump() for name, own in changed.items()}
        return {
            "database": {name: entry for name, entry in entries.items() if entry},
            "review": self._content["review"] | decisions,
        }

    def save(self, changed: Mapping[str, ReviewedVideo]) -> None:
        """When this returns, the change is on disk. When it raises, nothing has changed."""
        if self._changed_at() not in (self._written_at, None):
            raise UserError(f"{self.path}: another program changed it; start tal review again")
        content = self._content_with(changed)
        files.store_json(self.path, "review", content)
        self.videos |= changed
        self._content, self._written_at = content, self._changed_at()
