import zipfile

import numpy as np
import pytest
from hypothesis import given

from pipeline.core.errors import UserError
from pipeline.formats import submission
from pipeline.segments import Segments
from tests.helpers import scored, write_json


@given(scored)
def test_a_zip_keeps_scores_exactly(tmp_path_factory, rows):
    path = submission.write_submission(tmp_path_factory.mktemp("zip") / "s.zip", {"比赛.1": rows})
    assert zipfile.ZipFile(path).namelist() == ["submission.json"]
    read = submission.read_submission(path)["比赛.1"]
    assert np.array_equal(read.scores, rows.scores)
    assert np.array_equal(read.bounds, rows.bounds)


@pytest.mark.parametrize(
    "row",
    [
        {"score": 1},
        {"score": None, "segment": [0, 1]},
        {"score": 1, "segment": [2, 1]},
        {"score": 1, "segment": [0, 1, 2, 3]},
    ],
)
def test_bad_rows_name_their_video(tmp_path, row):
    with pytest.raises(UserError, match="video v"):
        submission.read_submission(write_json(tmp_path / "s.json", {"results": {"v": [row]}}))


@pytest.mark.parametrize(
    "results", [{}, *({"v": Segments.of([b])} for b in [(-1, 1), (1, 1), (1, 11), (0, np.nan)])]
)
def test_the_check_refuses_what_the_server_would(tmp_path, results):
    with pytest.raises(UserError):
        submission.check_submission(tmp_path, results, {"v": 10})


def test_text_stays_text_in_spreadsheets_and_subtitles(tmp_path):
    rows = Segments.of([(3661.5, 3662)], [0.5], ["=1+1\n\n<b>"])
    assert (
        "'@v,3661.5,3662.0,\"'=1+1"
        in submission.write_csv(tmp_path / "a.csv", {"@v": rows}).read_text()
    )
    assert (
        submission.write_srt(tmp_path / "a.srt", rows).read_text()
        == "1\n01:01:01,500 --> 01:01:02,000\n=1+1 ＜b＞ (0.50)\n\n"
    )
