"""Choose which videos validate. Groups stay whole, and the seed plays no part."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from pipeline.core.errors import UserError


def group_videos(
    names: Sequence[str], pattern: str | None, contents: Mapping[str, str] | None = None
) -> list[list[str]]:
    """Videos belong together if their names give the same match (or the same captures), or if
    `contents` shows them to be copies of one another."""
    groups: dict[object, list[str]] = defaultdict(list)
    for name in names:
        match = re.search(pattern or ".*", name)
        if match is None:
            raise UserError(
                f"group_pattern '{pattern}' does not match the video {name}; correct the pattern"
            )
        groups[match.groups() or match[0]].append(name)
    content = {name: (contents or {}).get(name, name) for name in names}
    if len(set(content.values())) == len(content):
        return list(groups.values())

    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and seldom needed

    linked, merged = DisjointSet(content.values()), defaultdict[str, list[str]](list)
    for first, *others in groups.values():
        for name in others:
            linked.merge(content[first], content[name])
    for group in groups.values():
        merged[linked[content[group[0]]]] += group
    return list(merged.values())


def without_copies(
    names: Iterable[str], of: Iterable[str], contents: Mapping[str, str]
) -> list[str]:
    """The `names` that are neither among `of` nor a copy of one of those."""
    apart = {contents.get(name, name) for name in of}
    return [name for name in names if contents.get(name, name) not in apart]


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
