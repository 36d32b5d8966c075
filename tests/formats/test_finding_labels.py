"""Which files of a data folder count as labels, and which subset each video is in."""

import json

import numpy as np
import pytest

from pipeline.core.errors import UserError
from pipeline.formats.labels import Labels, find_labels, for_training, make_video, write_labels
from pipeline.formats.submission import write_results
from pipeline.segments import Segments

HEADER = "video,start,end,label"
MINE = f"{HEADER}\na,1,2,serve\nb,3,4,serve"


def folder_with(folder, files, features=("a", "b", "c")):
    for name, content in (dict.fromkeys((f"{own}.npy" for own in features), "") | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def read(folder, named=None):
    return for_training(find_labels(folder, named).sound())


def subsets(folder, named=None):
    return {name: video.subset for name, video in read(folder, named).videos.items()}


def write_made(path, names, **facts):
    videos = (make_video("", name, [(5, 6, "拉")], fps=25, frames=200, **facts) for name in names)
    write_labels(path, Labels(path, {}).having(videos))


@pytest.mark.parametrize(
    ("given", "used"),
    [
        (["", "val", "test"], [None, "validation", "test"]),
        (["Train", "val", "test"], ["train", "validation", "test"]),
        (["validation", "Validation", "test"], ["train", "train", "test"]),
    ],
)
def test_validation_trains_only_when_nothing_else_can(tmp_path, given, used):
    rows = [f"{name},1,2,serve,{subset}" for name, subset in zip("abc", given, strict=True)]
    folder_with(tmp_path, {"labels.csv": "\n".join([f"{HEADER},subset", *rows])})
    assert list(subsets(tmp_path).values()) == used


def test_rows_of_one_video_must_agree_on_its_subset(tmp_path):
    rows = f"{HEADER},subset\na,1,2,x,test\na,3,4,x,\nb,1,2,x,train\n"
    assert subsets(folder_with(tmp_path, {"labels.csv": rows})) == {"a": "test", "b": "train"}
    with pytest.raises(UserError, match=r"line 5 puts a in the subset train.*line 2"):
        read(folder_with(tmp_path, {"labels.csv": rows + "a,5,6,x,train"}))


BSN_ENTRY = {"duration_second": 9, "duration_frame": 90, "feature_frame": 80, "annotations": []}
BSN = {"anet_anno_action.json": {"v_a": BSN_ENTRY, "v_b": BSN_ENTRY}}
INFO = "video,numFrame,seconds,subset\nv_a,90,9,training\nv_b,90,9,validation"


@pytest.mark.parametrize("name", ["video_info_new.csv", "info.csv", "old/labels list.csv"])
@pytest.mark.parametrize("named", [None, "anet_anno_action.json"])
def test_a_table_of_subsets_counts_under_any_name(tmp_path, name, named):
    folder_with(tmp_path, BSN | {name: INFO}, ["v_a", "v_b"])
    assert subsets(tmp_path, named) == {"v_a": "train", "v_b": "validation"}


def test_a_layout_that_needs_its_table_of_subsets_is_refused_without_it(tmp_path):
    with pytest.raises(UserError, match=r"video_info_new\.csv, which is missing"):
        read(folder_with(tmp_path, BSN))


def test_lists_of_videos_give_subsets_or_are_refused(tmp_path):
    folder_with(tmp_path, {"labels.csv": MINE, "lists/split_test.txt": "b\n", "README.txt": "Hi"})
    assert subsets(tmp_path) == {"a": None, "b": "test"}
    (tmp_path / "lists/split_test.txt").rename(tmp_path / "second.txt")
    with pytest.raises(UserError, match=r"second\.txt.*does not say which subset"):
        read(tmp_path)


def test_thumos_arrays_name_the_file_that_is_gone(tmp_path):
    arrays = {"videoname": ["a", "b"], "subset": ["validation", "test"]}
    arrays |= {"segments": [[[1, 2]]] * 2, "labels": [["x"]] * 2, "labels_all": [["x"]] * 2}
    for name, values in arrays.items():
        np.save(tmp_path / name, values)
    assert subsets(tmp_path) == {"a": "train", "b": "test"}
    (tmp_path / "subset.npy").rename(tmp_path / "subset (1).npy")
    with pytest.raises(UserError, match=r"lack subset\.npy"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["detections.json", "labels_new.json", "labels.csv", "out.csv"])
def test_predictions_are_never_taken_for_labels(tmp_path, name):
    write_results(tmp_path / name, {"c": Segments.of([(7, 8)], [0.9], ["serve"])})
    with pytest.raises(UserError, match=f"(?s)no label file.*{name}.*predictions"):
        read(folder_with(tmp_path, {}))
    assert list(read(folder_with(tmp_path, {"strokes.csv": MINE})).videos) == ["a", "b"]


def test_a_score_of_the_users_own_leaves_labels_labels(tmp_path):
    folder_with(tmp_path, {"labels.csv": f"{HEADER},score\na,1,2,dive,8.5"})
    assert read(tmp_path).classes == ["dive"]


def test_the_demos_and_a_models_labels_yield_to_the_users(tmp_path):
    write_made(tmp_path / "label_cls14_train.json", ["generated_train_0000"])
    write_made(tmp_path / "held_out_labels.json", ["generated_test_A_0000"])
    folder_with(tmp_path, {}, ["a", "b", "generated_train_0000", "test_A/generated_test_A_0000"])
    assert list(read(tmp_path).videos) == ["generated_train_0000"]
    write_made(tmp_path / "labels_by_model.json", ["a"], model_made=True)
    assert read(tmp_path, "labels_by_model.json").videos["a"].model_made
    assert read(folder_with(tmp_path, {"strokes.csv": MINE})).path.name == "strokes.csv"


def test_the_order_of_preference_settles_two_versions_and_says_so(tmp_path):
    labels = read(folder_with(tmp_path, {"labels.csv": MINE, "all.csv": MINE + "\nb,5,6,chop"}))
    assert labels.classes == ["serve"]
    assert any("all.csv" in remark for remark in labels.remarks)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("more.csv", f"{HEADER}\nc,1,2,serve", "more.csv.*videos that labels.csv lacks"),
        ("more.csv", f"{HEADER}\na,8,9,serve", "more.csv.*adds actions"),
        ("labels (1).csv", MINE, "both label a"),
        ("labels2.csv", f"{HEADER}\nc,1,,serve", "labels2.csv: line 2: the end is blank"),
        ("labels2.csv", "c,1,2,serve", "labels2.csv: no header"),
    ],
)
def test_a_second_label_file_is_not_lost(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        read(folder_with(tmp_path, {"labels.csv": MINE, name: content}))


def test_files_about_different_videos_are_joined(tmp_path):
    other = f"{HEADER}\nc,1,2,Serve"
    folder_with(tmp_path, {"labels.csv": MINE, "labels_test.csv": other})
    assert subsets(tmp_path) == {"a": None, "b": None, "c": "test"}
    assert read(tmp_path).classes == ["serve"]
    (tmp_path / "labels_test.csv").rename(tmp_path / "more.csv")
    assert subsets(tmp_path, ".") == dict.fromkeys("abc")


@pytest.mark.parametrize(
    ("title", "video"), [("strokes", "match"), ("Match_labels", "match"), ("match 2", "match 2")]
)
def test_a_sheet_goes_to_the_video_in_its_title_or_to_the_only_one(tmp_path, title, video):
    folder_with(tmp_path, {f"{title}.csv": "start,end\n1,2"}, ["match"])
    assert list(read(tmp_path).videos) == [video]


def test_answers_and_class_lists_are_passed_over(tmp_path):
    files = {
        "mine.csv": MINE,
        "key.csv": f"{HEADER}\nc,1,2,serve",
        "kinds.csv": "id,label\n0,serve",
    }
    assert list(read(folder_with(tmp_path, files, ["a", "b", "test/c"])).videos) == ["a", "b"]
