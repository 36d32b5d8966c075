import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UserError
from pipeline.formats.labels import (
    Labels,
    cleaned,
    for_training,
    make_video,
    read_labels,
    write_labels,
)
from tests.helpers import intervals

ACTION = {"label_ids": [3], "label_names": ["拉"], "start_id": 1.5, "end_id": 62.25}


def contest(*actions, fps=25, frames=2000, url="a.b_c.mp4"):
    return {"fps": fps, "gts": [{"url": url, "total_frames": frames, "actions": list(actions)}]}


def read(folder, name, content, encoding="utf-8"):
    text = (
        content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
    )
    (folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    return read_labels(folder / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.json", contest(ACTION)),
        (
            "l.json",
            contest(ACTION | {"start_id": "1.5", "label_ids": ["3"]}, fps="29.97", frames="2000"),
        ),
        ("l.json", contest(ACTION | {"label_names": "拉 "}, url="C:\\clips\\a.b_c.MP4")),
        (
            "l.json",
            {
                "database": {
                    "a.b_c": {"annotations": [{"segment": ["1.5", "62.25"], "label": "拉"}]}
                }
            },
        ),
        ("l.csv", "video,start,end,label\na.b_c,1.5,62.25,拉"),
        ("l.csv", "video,start,end,label\n,s,s,\na.b_c,１．５,1：02.25,拉\nTotal,1.5,62.25,\n---"),
        (
            "l.csv",
            "Strokes;;;\n\nLabel;Video ID;Start (s);End (s);\n拉;a.b_c.mp4;1,5;62,25;\n;;;\n",
        ),
        ("l.csv", '视频\t开始\t结束\t类别\n"a.b_c"\t0:01.5\t00:01:02.250\t 拉\n'),
    ],
)
def test_every_form_gives_the_same_action(tmp_path, name, content, encoding):
    actions = read(tmp_path, name, content, encoding).videos["a.b_c"].actions
    assert (actions.bounds.tolist(), actions.labels.tolist()) == ([[1.5, 62.25]], ["拉"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("l.json", '{"gts": [', "not valid JSON"),
        ("l.json", '{"v": {"annotations": []}, "v": {"annotations": []}}', "duplicate"),
        ("l.json", {"gts": contest()["gts"] * 2}, "duplicate"),
        ("l.json", {"gts": [{"url": "a"}]}, "lacks 'actions'"),
        ("l.json", contest(ACTION | {"end_id": 1}), "before its start"),
        ("l.json", contest(ACTION | {"end_id": "NaN"}), "finite"),
        ("l.json", contest(ACTION | {"end_id": None}), "missing"),
        ("l.json", contest({"label_names": ["a"], "start": 1, "end": 2}), "start_id"),
        ("l.json", contest(ACTION, fps=0), "fps"),
        ("l.json", contest(ACTION, frames=10**9), "at most"),
        ("l.json", contest(ACTION | {"start_id": 500, "end_id": 520}), "look like frames"),
        ("l.json", contest(*[ACTION | {"start_id": 85.5, "end_id": 90}] * 3), "fps is right"),
        ("l.csv", 'video,start,end\na,"1,234","1,236"', "thousands or decimals"),
        ("l.csv", "video,start,end\na,1,5,2,5", "more cells"),
        ("l.csv", "video,start_frame,end_frame\na,1,5", "rate is unknown"),
        ("l.csv", "a,1,5", "header"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        cleaned(read(tmp_path, name, content))


def test_cleaning_sorts_clips_and_counts(tmp_path):
    times = [(79, 90), (-0.2, 1), (0.5, 2), (5, 5), (81, 82.5)]
    labels = cleaned(
        read(tmp_path, "l.json", contest(*({"start_id": s, "end_id": e} for s, e in times)))
    )
    assert labels.videos["a.b_c"].actions.bounds.tolist() == [[0, 1], [0.5, 2], [79, 80]]
    assert list(labels.notes.values()) == [2, 1, 1, 1]


names = st.text("ab_ .拉é", min_size=1, max_size=6).filter(lambda name: name == name.strip())


@given(
    st.dictionaries(names, st.lists(st.tuples(intervals, names), max_size=4), min_size=1),
    st.floats(1, 60),
)
def test_labels_survive_writing(tmp_path_factory, content, fps):
    path = tmp_path_factory.mktemp("labels") / "l.json"
    rows = {name: [(*bounds, label) for bounds, label in own] for name, own in content.items()}
    write_labels(
        path,
        Labels(path, {n: make_video("", n, own, fps=fps, frames=99) for n, own in rows.items()}),
    )
    for name, video in read_labels(path).videos.items():
        found = zip(*video.actions.bounds.T, video.actions.labels, strict=True)
        assert list(found) == rows.pop(name)
        assert video.fps == fps
    assert not rows


junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["gts", "url", "actions", *ACTION]), inner)
    ),
)


@given(st.sampled_from(list(ACTION)), junk, junk)
def test_any_json_is_read_or_refused_by_name(tmp_path_factory, key, value, whole):
    for content in (contest(ACTION | {key: value}), whole if isinstance(whole, dict) else [whole]):
        try:
            assert read(tmp_path_factory.mktemp("junk"), "l.json", content).videos
        except UserError as error:
            assert "l.json" in str(error)


def test_both_thumos_layouts_agree(shared):
    arrays = for_training(
        read_labels(shared / "thumos14/Thumos14reduced-Annotations/videoname.npy")
    )
    listed = read_labels(shared / "thumos14/gt.json")
    assert arrays.classes == listed.classes
    assert [v.subset for v in arrays.videos.values()].count("train") == 200
    assert arrays.action_count == 3007 + 3358
