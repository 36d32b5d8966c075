"""Choose a decoder on validation outputs."""

from itertools import product

import numpy as np

from pipeline.core.console import progress
from pipeline.formats.submission import Results
from pipeline.localizing.candidates import Load
from pipeline.localizing.decoding import MOST_BUDGETS, Decoder, VideoDecoding, score_mass, trimmed
from pipeline.localizing.evaluation import TOLERANCE_FRAMES
from pipeline.localizing.settings import Decode, LocalizerSettings
from pipeline.segments import Segments
from pipeline.segments.recall import Recall, measure_recall

MOST_VIDEOS = 150  # bounds the time that choosing takes
FEWEST_VIDEOS = 8  # with fewer, a bootstrap cannot tell a lead from luck
EVEN_SPREAD = 0.15  # of the number of actions in a video
SHARINGS = 0.0, 0.5, 1.0
ROWS_AN_ACTION = 1.15


def _rankers(own: Decoder) -> list[Decoder]:
    """The settings' own decoder first; under `auto`, its rivals too."""
    if own.method != "auto":
        return [own]
    rivals: list[dict[str, object]] = [{"method": "expected_recall"}]
    for sharpness, confidence in product((0.7, 1, 1.5), (0.6, 1)):
        scaled = {"sharpness": own.sharpness * sharpness, "confidence": own.confidence * confidence}
        rivals += [rivals[0] | scaled] if (sharpness, confidence) != (1, 1) else []
    soft = {"method": "soft_nms", "limits": (0.0, 0.9), "decay": 0.4, "per_video": True}
    rivals += [soft | {"overlap": overlap} for overlap in ("diou", "iou")]
    return [own.model_copy(update=rival) for rival in rivals]


def try_decoder(
    settings: LocalizerSettings, decoder: Decoder, truth: Results, ranked: Results, frame_s: float
) -> tuple[Decoder, Recall]:
    """The decoder fitted to the rows that it ranked, and the recall of its proposals."""
    budget = settings.max_proposals
    mass = float(np.mean([score_mass(rows, budget) for rows in ranked.values()]))
    decoder = decoder.model_copy(update={"typical_mass": mass})
    proposals = {name: trimmed(rows, decoder, budget) for name, rows in ranked.items()}
    tolerance_s = TOLERANCE_FRAMES * frame_s  # for instants
    return decoder, measure_recall(truth, proposals, budget, settings.thresholds, tolerance_s)


def first_decoder(settings: Decode, truth: Results, named: bool) -> Decoder:
    """The settings' own. Sharing rows loses a little to rounding, so `auto` may leave it out."""
    counts = [len(actions) for actions in truth.values()]
    is_even = len(counts) >= 3 and np.std(counts) < EVEN_SPREAD * np.mean(counts)
    own = Decoder(**settings.model_dump())
    is_free = named and settings.method == "auto"
    return own.model_copy(update={"row_sharing": 0.0}) if is_free and is_even else own


def noise_margin(recall: Recall) -> float:
    """The lead in AUC that these videos could give by luck."""
    low, high = recall.interval() if len(recall.videos) >= FEWEST_VIDEOS else (-100, 100)
    return (high - low) / 2


def choose_decoder(
    settings: LocalizerSettings, truth: Results, load: Load, held_out: bool = True
) -> Decoder:
    """A rival replaces the first decoder only if its lead is beyond the validation set's noise.

    Videos that are not `held_out` flatter a sharp decoder, so no rival is tried on them.
    """
    busiest_first = sorted(truth, key=lambda name: -len(truth[name]))
    truth = {name: truth[name] for name in busiest_first[:: -(-len(truth) // MOST_VIDEOS)]}
    compare = held_out and sum(len(actions) > 0 for actions in truth.values()) >= FEWEST_VIDEOS
    named = load(next(iter(truth))).named is not None
    first_ranker = first_decoder(settings.decode, truth, named)
    rankers, budget = _rankers(first_ranker)[: None if compare else 1], settings.max_proposals
    ranked: list[dict[str, Segments]] = [{} for _ in rankers]
    for name in progress(truth, "choosing a decoder"):
        video = VideoDecoding(candidates := load(name), settings.thresholds)
        for ranker, lists in zip(rankers, ranked, strict=True):
            lists[name] = video.ranked(ranker, MOST_BUDGETS * budget)

    trials = []
    for ranker, lists in zip(rankers, ranked, strict=True):
        for sharing in dict.fromkeys([ranker.row_sharing, *(SHARINGS if len(rankers) > 1 else ())]):
            decoder = ranker.model_copy(update={"row_sharing": sharing})
            trials.append(try_decoder(settings, decoder, truth, lists, candidates.step_s))
    (chosen, first), *rivals = trials
    for decoder, recall in sorted(rivals, key=lambda trial: -trial[1].auc):
        if recall.auc > first.auc and recall.interval(first)[0] > 0:
            chosen = decoder
            break
    if named:  # chances need no cut
        return chosen

    rows = [VideoDecoding(load(name), settings.thresholds).detections(chosen, ()) for name in truth]
    scores = Segments.join(rows).ranked().scores
    wanted = round(ROWS_AN_ACTION * sum(map(len, truth.values())))
    return chosen.model_copy(update={"detection_cut": float(scores[:wanted].min(initial=1.0))})
