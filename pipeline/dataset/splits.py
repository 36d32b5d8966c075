"""Choose which videos validate. Groups stay whole, and the seed plays no part."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from pipeline.core.errors import UserError


def group_videos(names: Sequence[str], pattern: str | None) -> list[list[str]]:
    """Videos whose names give the same match (or the same captures) belong together."""
    groups = defaultdict(list)
    for name in names:
        match = re.search(pattern or ".*", name)
        if match is None:
            raise UserError(
                f"group_pattern '{pattern}' does not match the video {name}; correct the pattern"
            )
        groups[match.groups() or match[0]].append(name)
    return list(groups.values())


def first_share(groups: list[list[str]], share: float, counts: Callable[[str], bool]) -> list[str]:
    """The first groups, up to `share` of the videos and until one video `counts`."""
    size, chosen = max(math.floor(share * sum(map(len, groups)) + 1e-9), 1), []
    for group in groups[:-1]:
        chosen += group
        if len(chosen) >= size and any(map(counts, chosen)):
            break
    return chosen


def k_folds(groups: list[list[str]], folds: int) -> list[list[str]]:
    from sklearn.model_selection import KFold

    if folds > len(groups):
        raise UserError(
            f"folds is {folds}, but there are only {len(groups)} groups of videos; use fewer folds"
        )
    held_out = (test for _, test in KFold(folds, shuffle=True, random_state=0).split(groups))
    return [[name for position in test for name in groups[position]] for test in held_out]
