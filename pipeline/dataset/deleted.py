"""Videos that were packed from a data folder, and whose files have been deleted since."""

from pathlib import Path

from pipeline.dataset.collector import Collector, Source
from pipeline.dataset.store import Held, Holding


def _differs(collector: Collector, name: str, held: Held) -> bool:
    if name not in collector.found or collector.found[name][0].key == held.key:
        return False
    record = collector.store.find(held.key)
    return record is not None and record.digest != collector.found[name][1].digest


def find_holding(collector: Collector) -> Holding:
    """What was packed earlier from this data folder, perhaps before it was renamed."""
    for holding in collector.store.holdings_for(collector.data):
        labelled = holding.videos.keys() & set(collector.labelled)
        changed = [name for name in labelled if _differs(collector, name, holding.videos[name])]
        if 2 * len(changed) < len(labelled):  # otherwise it was another data set
            return holding
    return Holding(data=str(collector.data.resolve()), videos={})


def add_deleted(collector: Collector, present: set[str]) -> None:
    """Add the packed videos whose files are gone: entrants delete downloads to make room.

    A video missing from a test set that is still there was taken out on purpose.
    """
    holding = find_holding(collector)
    kept = {
        name: held
        for name, held in holding.videos.items()
        if name in collector.labelled
        or held.part == "train"
        or held.part not in present
        or not collector.wants(name, held.part)
    }
    for name, held in kept.items():
        is_needed = name not in collector.claimed and collector.wants(name, held.part)
        if is_needed and (record := collector.store.find(held.key)):
            source = Source(name, held.part, Path(held.file), held.file, held.key)
            collector.claimed[name], collector.found[name] = source, (source, record)
    for name, (source, _) in collector.found.items():
        before = holding.videos.get(name)
        if before and before.played and before.key == source.key:  # the video may be gone
            collector.played.setdefault(name, before.played)
        played = collector.played.get(name)
        kept[name] = Held(key=source.key, part=source.part, file=str(source.file), played=played)
    if not collector.problems and collector.found.keys() & set(collector.labelled):
        others = [other for other in collector.store.holdings if other is not holding]
        collector.store.save_holdings(
            [Holding(data=str(collector.data.resolve()), videos=kept), *others]
        )
