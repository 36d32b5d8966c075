import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.edl import Event, Source
from pipeline.segments import spans
from pipeline.video.reader import read_frames
from tests.helpers import intervals, tal, write_video
from tests.numbered import numbers_in, picture_of, pictures_of, tones_in, write_numbered

NTSC = Fraction(30000, 1001)


def cut(folder, rows, videos, out, *options):
    (folder / "labels.csv").write_text("\n".join(["video,start,end,label", *rows]), "utf-8")
    return tal("cut", folder / "labels.csv", *videos, "--out", folder / out, *options)


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("cut") / "match.mp4", 100, tones_s=[1.2])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".MTS", ".mpg", ".avi"])
def test_a_reel_has_exactly_the_frames_and_the_sound_of_its_actions(tmp_path, suffix):
    video = write_numbered(tmp_path / f"a{suffix}", 150, tones_s=[0.5, 1.3, 4.6])
    rows = ["a,4.48,5,x", "a,0,0.2,x", "a,1.08,1.6,x", "a,5.8,9,x"]
    assert cut(tmp_path, rows, [video], "reel.mp4") == 0
    wanted = [*range(5), *range(27, 40), *range(112, 125), *range(145, 150)]
    assert numbers_in(tmp_path / "reel.mp4") == wanted
    tones_s, length_s = tones_in(tmp_path / "reel.mp4")
    assert tones_s == pytest.approx([0.2 + 0.22, 0.72 + 0.12], abs=0.015)
    assert length_s == pytest.approx(len(wanted) / 25, abs=0.025)


def test_clips_are_chosen_by_class_and_named_after_it(tmp_path, match):
    rows = ["match,2,2.4,../拉", "match,1,1.2,../拉", "match,3,3.2,other"]
    assert cut(tmp_path, rows, [match.parent], "take 1.2", "--label", "../拉", "--margin", 0.2) == 0
    clips = {path.name: numbers_in(path) for path in (tmp_path / "take 1.2").iterdir()}
    assert clips == {
        "match_01__拉_1.00s.mp4": list(range(20, 35)),
        "match_02__拉_2.00s.mp4": list(range(45, 65)),
    }


def test_overlaps_are_shown_once_and_an_instant_is_one_frame(tmp_path, match):
    rows = ["match,1,1.4,a", "match,1.2,1.6,b", "match,2,2,hit", "match,3,4,ignore"]
    assert cut(tmp_path, rows, [match], "reel.mp4") == 0
    assert numbers_in(tmp_path / "reel.mp4") == [*range(25, 40), 50]


def test_detections_are_cut_above_a_threshold(tmp_path, match):
    rows = [{"segment": [1, 1.2], "score": 0.2}, {"segment": [2, 2.2], "score": 0.6}]
    (tmp_path / "found.json").write_text(json.dumps({"results": {"match": rows}}))
    words = [tmp_path / "found.json", match, "--out", tmp_path / "reel.mp4", "--threshold", 0.6]
    assert tal("cut", *words) == 0
    assert numbers_in(tmp_path / "reel.mp4") == list(range(50, 55))


def test_a_variable_rate_loses_no_frame_and_a_still_is_trimmed(tmp_path):
    times_ms = [*range(0, 200, 20), *range(10_000, 10_200, 20)]
    video = write_numbered(tmp_path / "a.mp4", 20, fps=50, times_ms=times_ms)
    assert cut(tmp_path, ["a,0.1,0.16,x", "a,5,6,x", "a,9,10.06,x"], [video], "reel.mp4") == 0
    assert numbers_in(tmp_path / "reel.mp4") == [5, 6, 7, 9, 9, 10, 11, 12]
    with av.open(str(tmp_path / "reel.mp4")) as reel:
        assert reel.duration / 1e6 == pytest.approx(0.06 + 1 + 1.06, abs=0.03)


@pytest.mark.parametrize(
    "tags",
    [
        {"colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 2},
        {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "pix_fmt": "yuv420p10le"},
    ],
)
def test_colours_and_their_tags_are_kept(tmp_path, tags):
    video = write_numbered(tmp_path / "a.mp4", 3, tags=tags)
    assert cut(tmp_path, ["a,0,1,x"], [video], "reel.mp4") == 0
    with av.open(str(tmp_path / "reel.mp4")) as reel:
        assert {name: getattr(reel.streams.video[0].codec_context, name) for name in tags} == tags
    before, after = (pictures_of(path)[0][36, 64] for path in (video, tmp_path / "reel.mp4"))
    assert after == pytest.approx(before.astype(int), abs=3)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_turned_video_is_cut_upright(tmp_path, rotation):
    video = write_video(tmp_path / "a.mp4", [picture_of(5)] * 2, rotation=rotation)
    assert cut(tmp_path, ["a,0,1,x"], [video], "reel.mp4") == 0
    before, after = (
        next(read_frames(path, lambda *size: tuple(map(int, size))))
        for path in (video, tmp_path / "reel.mp4")
    )
    assert np.abs(before.astype(int) - after).mean() < 4


def test_a_reel_takes_its_size_and_colours_from_its_first_video(tmp_path, match):
    first = write_numbered(tmp_path / "a.mp4", 5, tags={"colorspace": 1})
    small = write_video(tmp_path / "b.mp4", [np.full((32, 32, 3), (200, 60, 40), np.uint8)] * 2)
    rows = ["a,0,0.2,x", "b,0,0.1,x", "match,1,1.4,x"]
    assert cut(tmp_path, rows, [first, small, match], "reel.mp4") == 0
    fitted = pictures_of(tmp_path / "reel.mp4")[5]
    assert fitted[24, 64] == pytest.approx((200, 60, 40), abs=5)
    assert fitted[24, 8].max() < 8
    assert tones_in(tmp_path / "reel.mp4")[0] == pytest.approx([0.5], abs=0.005)


def test_an_edl_counts_from_the_cameras_timecode(tmp_path):
    video = write_numbered(tmp_path / "a.mov", 60, NTSC, [], metadata={"timecode": "01:00:59;20"})
    rows = ["a,0.167,0.501,serve", "a,1.001,1.001,拉"]
    assert cut(tmp_path, rows, [video], "cuts.edl") == cut(tmp_path, rows, [video], "reel.mp4") == 0
    assert numbers_in(tmp_path / "reel.mp4") == [*range(5, 15), 30]
    assert (tmp_path / "cuts.edl").read_text("utf-8").splitlines() == [
        "TITLE: paddle-tal cut",
        "FCM: DROP FRAME",
        "",
        "001  AX       AA/V  C        01:00:59;25 01:01:00;07 00:00:00;00 00:00:00;10",
        "* FROM CLIP NAME: a.mov",
        "* COMMENT: serve",
        "",
        "002  AX       AA/V  C        01:01:00;22 01:01:00;23 00:00:00;10 00:00:00;11",
        "* FROM CLIP NAME: a.mov",
        "* COMMENT: 拉",
    ]


@given(st.integers(0, 10**6), st.integers(0, 99), st.sampled_from([24, 25, float(NTSC), 120]))
def test_times_rounded_to_milliseconds_name_their_frames(first, count, fps):
    start_s, end_s = round(first / fps, 3), round((first + count) / fps, 3)
    event = Event(Source(None, fps, False, None), start_s, end_s, "")
    assert event.frames == (first, first + max(count, 1))


@given(st.lists(intervals))
def test_gaps_are_the_time_that_no_span_covers(bounds):
    def seconds(rows):
        return [second for start, end in rows for second in range(int(start), int(end))]

    assert seconds(spans.gaps(bounds, 50)) == sorted(set(range(50)) - set(seconds(bounds)))


@pytest.mark.parametrize(
    ("rows", "out", "options", "message"),
    [
        (["match,1,2,a"], "reel.mp4", ["--label", "b"], "no such class in these videos; it has a"),
        (["other,1,2,a"], "reel.mp4", [], "no video called match"),
        (["match,50,60,a"], "reel.mp4", [], "ends at 4 s"),
        (["match,,,"], "reel.mp4", [], "no action is left"),
        (["match,1,2,a"], "reel.gif", [], "ending in .mp4 or .edl"),
        (["match,1,2,a"], "mine.mp4", [], "not an earlier result"),
    ],
)
def test_mistakes_are_explained(tmp_path, match, capsys, rows, out, options, message):
    (tmp_path / "mine.mp4").write_bytes(match.read_bytes())
    assert cut(tmp_path, rows, [match], out, *options) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "mine.mp4").read_bytes() == match.read_bytes()


def test_videos_that_cannot_share_a_reel_or_an_edl_are_refused(tmp_path, match, capsys):
    hdr = write_numbered(tmp_path / "a.mp4", 3, fps=50, tags={"color_trc": 16})
    for out, message in (("reel.mp4", "dynamic range"), ("cuts.edl", "one rate")):
        assert cut(tmp_path, ["a,0,1,x", "match,0,1,x"], [match, hdr], out) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("out", ["reel.mp4", "cuts.edl", "clips"])
def test_an_earlier_cut_is_replaced(tmp_path, match, out):
    assert [cut(tmp_path, ["match,1,1.1,a"], [match], out) for _ in range(2)] == [0, 0]
