"""Which clips are held out. Clips of one scene are so alike that a random split would flatter."""

import math
from collections import Counter
from itertools import compress
from pathlib import PurePath

import numpy as np
from more_itertools import flatten

from pipeline.dataset import splits
from pipeline.formats import folders
from pipeline.formats.clip_frames import Clip
from pipeline.segments import Array
from pipeline.two_stream.clips import ClipSet, Example
from pipeline.two_stream.settings import TwoStreamSettings

LEVELS = 6  # of each colour channel
MOST_CLUSTERED = 5000  # clustering takes memory in the square of this
Groups = list[list[str]]


def look(clip: Clip) -> Array:
    """The colours of a clip's upper and lower half: its backdrop and its floor."""
    frames = np.linspace(0, clip.frames - 1, 3, dtype=int)
    levels = np.array([clip.rgb(frame)[::8, ::8] for frame in frames], int) * LEVELS // 256
    colours = levels @ [LEVELS**2, LEVELS, 1]  # (frames, H, W)
    halves = np.array_split(colours, 2, axis=1)
    shares = [np.bincount(half.ravel(), minlength=LEVELS**3) / max(half.size, 1) for half in halves]
    return np.sqrt(np.concatenate(shares))  # so that a small patch of colour counts too


def _scenes(groups: Groups, clips: ClipSet) -> Groups:
    """The groups, joined by their look into scenes. Those least like any other come first."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import cdist

    looks = np.array([look(clips.open(clips.videos[group[0]])) for group in groups])
    count = round(1.5 * math.sqrt(len(groups)))
    numbers = hierarchy.fcluster(hierarchy.linkage(looks, "ward"), count, "maxclust")

    def distance(number: int) -> float:
        return float(cdist(looks[numbers == number], looks[numbers != number]).min(initial=np.inf))

    oddest_first = sorted(set(numbers), key=distance, reverse=True)
    return [list(flatten(compress(groups, numbers == number))) for number in oddest_first]


def _whole_scenes(scenes: Groups, labels: dict[str, str], share: float) -> set[str]:
    """Scenes that give each class about its share, and leave it half of its clips to train on."""
    totals, held, chosen = Counter(labels.values()), Counter[str](), set[str]()

    def miss(counts: Counter[str]) -> float:
        return sum((counts[label] / total - share) ** 2 for label, total in totals.items())

    for scene in scenes:
        adding = Counter(labels[name] for name in scene)
        fits = all((held + adding)[label] <= max(share, 0.5) * totals[label] for label in adding)
        if fits and miss(held + adding) < miss(held):
            held += adding
            chosen.update(scene)
    return chosen


def _validation_names(
    train: list[Example], clips: ClipSet, settings: TwoStreamSettings
) -> set[str]:
    labels, share = {clip.name: clip.label for clip in train}, settings.validation_share
    names = sorted(labels, key=lambda name: folders.natural_order(PurePath(name)))
    groups = splits.group_videos(names, settings.group_pattern, {c.name: c.key for c in train})
    chosen: set[str] = set()
    if settings.hold_out == "scenes" and 1 < len(groups) <= MOST_CLUSTERED:
        chosen = _whole_scenes(_scenes(groups, clips), labels, share)
    # A class that was filmed in one scene gives its last clips, since neighbours share the most.
    for label in set(labels.values()) - {labels[name] for name in chosen}:
        own = [group for group in groups if any(labels[name] == label for name in group)]
        chosen.update(splits.first_share(own[::-1], share, lambda _: True))
    return chosen


def divide(clips: ClipSet, settings: TwoStreamSettings) -> tuple[list[Example], list[Example]]:
    """The clips that train, and those that are held out."""
    train, validation, test = (
        [clip for clip in clips.videos.values() if clip.subset == subset]
        for subset in ("train", "validation", "test")
    )
    held_out = validation if settings.test_set else test or validation
    if not held_out and settings.validation_share:
        names = _validation_names(train, clips, settings)
        held_out = [clip for clip in train if clip.name in names]
    contents = {name: clip.key for name, clip in clips.videos.items()}
    apart = [clip.name for clip in held_out + test]
    kept = set(splits.without_copies([clip.name for clip in train], apart, contents))
    return [clip for clip in train if clip.name in kept], held_out
