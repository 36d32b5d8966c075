"""Labels as spreadsheets and annotation tools write them."""

import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.core.errors import UserError
from pipeline.formats.labels import Footage, cleaned, find_labels, read_labels, write_labels
from tests.formats.label_writers import FPS, WRITERS

classes = st.sampled_from(["serve", "拉", "drop, short", 'a "lob" <&>', "7", "ignore"])
steps = st.lists(
    st.tuples(st.integers(1, 900), st.integers(10, 99), classes), min_size=2, max_size=4
)


def placed(rows):
    ends = np.cumsum([pause + length for pause, length, _ in rows]).tolist()
    return [(end - length, end, label) for end, (_, length, label) in zip(ends, rows, strict=True)]


def rows_of(video):
    ignored = [(*bounds, "ignore") for bounds in video.ignored.bounds.round(6).tolist()]
    own = zip(video.actions.bounds.round(6).tolist(), video.actions.labels.tolist(), strict=True)
    return sorted([(*bounds, label) for bounds, label in own] + ignored)


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=8)
@given(st.dictionaries(st.sampled_from(["match 1", "b.2", "决赛"]), steps.map(placed), min_size=1))
def test_random_labels_read_back_from_every_format(tmp_path_factory, form, videos):
    videos = {name: [*rows, (4500, 4520, "serve")] for name, rows in videos.items()}
    folder = tmp_path_factory.mktemp(form)
    WRITERS[form](folder, videos)
    found = find_labels(folder, None, Footage(videos, FPS)).sound().videos
    assert {name: rows_of(video) for name, video in found.items()} == {
        name: [(start / FPS, end / FPS, label) for start, end, label in rows]
        for name, rows in videos.items()
    }


def test_every_shared_sample_reads_as_expected(shared):
    samples, footage = shared.parent / "label-samples", Footage(["match1", "match2"], FPS)

    def rows_in(folder):
        return {
            name: rows_of(own) for name, own in find_labels(folder, None, footage).videos.items()
        }

    spans = rows_in(samples / "expected")
    instants = {
        name: [(start, start, own) for start, _, own in rows] for name, rows in spans.items()
    }
    assert sum(map(len, spans.values())) == 5
    for folder in filter(lambda path: path.is_dir(), samples.iterdir()):
        assert rows_in(folder) == (instants if folder.name == "instants" else spans), folder


def read(folder, content, name="labels.csv", fps=FPS):
    (folder / name).write_text(
        content if isinstance(content, str) else json.dumps(content), "utf-8"
    )
    return read_labels(folder / name, Footage(["a"], fps))


@pytest.mark.parametrize(
    "content",
    [
        "start,end,label\n61.2,62,x",
        "id,start,end,label,notes\n1,1m 1.2s,1min2s,x,late",
        "video,start,end,label\n,ms,ms,\na,61200,62000,x",
        "video;start_ms;end_ms;label\na;61.200;62.000;x",
        "video,start,end,label\na,61200 ms,1550 frames,x",
        "video,start_frame,end_frame,label\na,1530.000,1550.000,x",
        "video,start_frame,start_time,end_frame,end_time,label\na,1,61.2,2,62,x",
        "video,Start (mm:ss),End (mm:ss),Player,Type\na,01:01.2,01:02,Ann,x",
        "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tdefault\n61.2\t62\t0.8\tx",
        "video,start (min),duration (s),label\na,1.02,0.8,x",
    ],
)
def test_headings_and_units_of_the_users_own(tmp_path, content):
    assert rows_of(read(tmp_path, content).videos["a"]) == [(61.2, 62, "x")]


def test_timecode_counts_frames_and_knows_of_dropped_numbers(tmp_path):
    labels = read(tmp_path, "video,in,out\na,00:01:00:02,00:10:00;00", fps=30000 / 1001)
    assert labels.videos["a"].actions.bounds[0] * 30000 / 1001 == pytest.approx([1802, 17982])


def test_a_workbook_with_merged_cells_and_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    for row in (["video", "start", "end", "label"], [7, 1, 2.5, 3], [None, 4, 5, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "labels.xlsx")
    video = read_labels(tmp_path / "labels.xlsx").videos["7"]
    assert rows_of(video) == [(1, 2.5, "3"), (4, 5, "3")]


def test_spellings_of_a_class_become_the_commonest(tmp_path):
    names = ["Smash", "smash", "smash ", "ｓｍａｓｈ.", "smash back"]
    labels = read(tmp_path, "time,label\n" + "\n".join(f"1,{name}" for name in names))
    assert labels.videos["a"].actions.labels.tolist() == ["smash"] * 4 + ["smash back"]
    assert "the class 'Smash' is read as 'smash'" in labels.remarks


def test_instants_and_ignored_spans_survive_cleaning_and_writing(tmp_path):
    rows = [("hit", 0, 0), ("hit", 2, 2), ("hit", 99, 99), ("rally", 1, 3), ("Ignore", 5, 6)]
    actions = [{"label_names": [name], "start_id": a, "end_id": b} for name, a, b in rows]
    content = {"fps": 25, "gts": [{"url": "a", "total_frames": 250, "actions": actions}]}
    path = write_labels(tmp_path / "out.json", cleaned(read(tmp_path, content, "l.json")))
    expected = [(0, 0, "hit"), (1, 3, "rally"), (2, 2, "hit"), (5, 6, "ignore")]
    assert rows_of(read_labels(path).videos["a"]) == expected


BORIS = "Observation id,Source,Media duration (s),Subject,Behavior,Behavior type,Time\n"


def test_boris_points_subjects_and_a_state_that_runs_into_the_next_file(tmp_path):
    events = ["A,run,START,8", "B,run,START,9", "B,run,STOP,9.5", "A,hit,POINT,11", "A,run,STOP,12"]
    rows = "\n".join(f"o,player #1:a.mp4;b.mp4;c.mp4,10;10;10,{event}" for event in events)
    assert {name: rows_of(own) for name, own in read(tmp_path, BORIS + rows).videos.items()} == {
        "a": [(8, 10, "run"), (9, 9.5, "run")],
        "b": [(0, 2, "run"), (1, 1, "hit")],
        "c": [],
    }


BOX = {"result": [{"value": {"labels": ["ball"], "sequence": []}}]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "l.csv",
            "video,start,end,label\na,,2,x\na,3,,x",
            "(?s)line 2: the start is blank.*line 3",
        ),
        ("l.csv", "video,start,end,player,side\na,1,2,Ann,left", "'player' and 'side' could each"),
        ("l.csv", "video,start,label\na,1,x", "only one gives a time"),
        ("l.csv", "video,in,out\na,00:00:01:29,00:00:02:00", "only 25 frames"),
        ("l.csv", BORIS + "o,a.mp4,9,,run,START,1", "line 2: this START of 'run' has no partner"),
        ("l.csv", BORIS + "o,a.mp4;b.mp4,NA,,hit,POINT,1", "its length is not given"),
        ("l.csv", BORIS + "o,a.mp4,9,,hit,POINT,1\np,a.mp4,9,,hit,POINT,1", "another has coded"),
        ("l.json", [{"data": {"video": "a.mp4"}, "annotations": [BOX]}], "TimelineLabels"),
        ("l.json", {"a": {"annotations": [{"label": "x", "start": 1}]}}, "has 'start'"),
        ("a.txt", "x\nx\n\nx\nx", "line 3 is blank"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>", "not valid XML"),
        ("l.xlsx", "video,start,end", "cannot read this workbook"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause) as caught:
        read(tmp_path, content, name)
    assert name in str(caught.value)


def test_a_via_file_takes_times_as_an_input_method_types_them(tmp_path):
    WRITERS["via_segments"](tmp_path, {"match": [(50, 75, "serve")]})
    path = tmp_path / "via.csv"
    path.write_text(path.read_text("utf-8-sig").replace("2.0", "２．０"), "utf-8")
    assert "２" in path.read_text("utf-8")
    assert rows_of(read_labels(path).videos["match"]) == [(2, 3, "serve")]


def test_an_unclosed_quote_does_not_swallow_the_next_row(tmp_path):
    (tmp_path / "labels.csv").write_text('video,start,end,label\na,1,2,"serve\na,3,4,lob\n')
    with pytest.raises(UserError, match="line 3: a cell holds a line break"):
        read_labels(tmp_path / "labels.csv")
