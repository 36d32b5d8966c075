"""The one segment type, which labels, proposals and detections all share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Segments:
    """Half-open intervals of one video, in seconds unless a name says otherwise."""

    bounds: Array  # (n, 2) float64: start, end
    scores: Array  # (n,) float64
    labels: Array  # (n,) class names; "" where there is none

    @classmethod
    def of(
        cls, bounds: ArrayLike = (), scores: ArrayLike | None = None, labels: Any = None
    ) -> "Segments":
        pairs = np.asarray(bounds, np.float64).reshape(-1, 2)
        return cls(
            pairs,
            np.ones(len(pairs)) if scores is None else np.asarray(scores, np.float64),
            np.full(len(pairs), "") if labels is None else np.asarray(labels, str),
        )

    @classmethod
    def join(cls, parts: Sequence["Segments"]) -> "Segments":
        parts = parts or [cls.of()]
        return cls(
            np.concatenate([part.bounds for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, rows: Any) -> "Segments":
        return Segments(self.bounds[rows], self.scores[rows], self.labels[rows])

    @property
    def starts(self) -> Array:
        return self.bounds[:, 0]

    @property
    def ends(self) -> Array:
        return self.bounds[:, 1]

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    def rescored(self, scores: Array) -> "Segments":
        return replace(self, scores=scores)

    def ranked(self) -> "Segments":
        """Best first; tied scores keep their order."""
        return self[np.argsort(-self.scores, kind="stable")]

    def at_least(self, score: float | None) -> "Segments":
        return self if score is None else self[self.scores >= score]

    def in_time_order(self) -> "Segments":
        return self[np.lexsort((self.ends, self.starts))]

    def clipped(self, duration: float) -> "Segments":
        """Cut to [0, duration], without the segments of which nothing is left."""
        inside = replace(self, bounds=self.bounds.clip(0, duration))
        return inside[inside.lengths > 0]
