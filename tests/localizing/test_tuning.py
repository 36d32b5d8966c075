"""The choice of decoder."""

import numpy as np
import pytest

from pipeline.localizing.candidates import Candidates
from pipeline.localizing.settings import LocalizerSettings
from pipeline.localizing.tuning import choose_decoder
from pipeline.segments import Segments

ACTION = Segments.of([(0, 10)])


def candidates(is_misleading):
    """A lone cell on the action. Crowds of weaker ones elsewhere may outweigh it together."""
    crowds = [
        (100 * crowd + shift / 10, 100 * crowd + 10) for crowd in range(1, 9) for shift in range(9)
    ]
    cells = Segments.of([(0, 10), *crowds], [0.5] + [0.3 if is_misleading else 0.001] * len(crowds))
    return Candidates.of(cells, np.zeros((900, 1)), 1, 100)


@pytest.mark.parametrize(
    ("videos", "misleading", "method", "expected"),
    [
        (12, 12, "auto", "soft_nms"),
        (12, 0, "auto", "expected_recall"),  # no rival leads
        (12, 1, "auto", "expected_recall"),  # a lead on one video may be luck
        (7, 7, "auto", "expected_recall"),  # too few videos to tell
        (12, 12, "expected_recall", "expected_recall"),
    ],
)
def test_a_rival_wins_only_by_a_lead_beyond_noise(videos, misleading, method, expected):
    settings = LocalizerSettings(max_proposals=5, decode={"method": method, "row_sharing": 0})
    truth = {str(number): ACTION for number in range(videos)}
    chosen = choose_decoder(settings, truth, lambda name: candidates(int(name) < misleading))
    assert chosen.method == expected


def test_no_rival_is_chosen_on_training_videos():
    settings = LocalizerSettings(max_proposals=5, decode={"row_sharing": 0})
    truth = {str(number): ACTION for number in range(12)}
    chosen = choose_decoder(settings, truth, lambda _: candidates(True), held_out=False)
    assert chosen.method == "expected_recall"
