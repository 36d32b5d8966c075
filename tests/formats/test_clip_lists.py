import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.errors import UserError
from pipeline.formats.clip_lists import list_clips


def make(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def rows(folder, split=1):
    return [
        (clip.label, clip.subset, clip.source and clip.source.name, bool(clip.flow))
        for clip in list_clips(folder, split)
    ]


@given(
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
    st.sampled_from("/\\"),
    st.sampled_from([" ", "\t", "  "]),
)
def test_ucf_lists_read_alike_however_they_were_saved(tmp_path_factory, mark, end, slash, gap):
    lists = {
        "lists/classInd.txt": ["1|Handstand", "2|拉 球"],
        "lists/trainlist02.txt": ["HandStand/v_HandStand_1.avi|1", "拉 球/my clip 2.avi|2"],
        "lists/testlist02.txt": ["Handstand/gone.avi"],
        "lists/trainlist01.txt": ["Handstand/other.avi|1"],
    }
    typed = {
        name: mark + end.join(lines).replace("/", slash).replace("|", gap) + end
        for name, lines in lists.items()
    }
    frames = ("jpegs_256", "tvl1_flow/u", "tvl1_flow/v")
    typed |= {f"{parent}/v_Handstand_1/frame000001.jpg": "" for parent in frames}
    typed |= {"tvl1_flow/u/v_Handstand_1.bin": "", "videos/拉 球/my clip 2.mp4": ""}
    assert rows(make(tmp_path_factory.mktemp("ucf"), typed), 2) == [
        ("Handstand", "test", None, False),
        ("Handstand", "train", "v_Handstand_1", True),
        ("拉 球", "train", "my clip 2.mp4", False),
    ]


def test_hmdb_lists(tmp_path):
    contents = {
        "kick_ball_test_split1.txt": "a.avi 1 \nb.avi 0 \n",
        "kick_test_split1.txt": "c.avi 2 ",
    }
    make(tmp_path, contents | dict.fromkeys(["a.avi", "b.avi", "c.avi"], ""))
    assert rows(tmp_path) == [
        ("kick_ball", "train", "a.avi", False),
        ("kick", "test", "c.avi", False),
    ]


def test_a_folder_for_each_class_may_repeat_names_nest_and_hold_subsets(tmp_path):
    names = [
        "all/Train/a/10.MP4",
        "all/Train/a/9.mp4",
        "all/Train/b/day 1/9.mp4",
        "all/val/a/9.mp4",
    ]
    make(tmp_path, dict.fromkeys([*names, "all/Train/a/._9.mp4", "all/notes.txt"], ""))
    assert [row[:3] for row in rows(tmp_path)] == [
        ("a", "train", "9.mp4"),
        ("a", "train", "10.MP4"),
        ("b", "train", "9.mp4"),
        ("a", "validation", "9.mp4"),
    ]
    assert len({clip.name for clip in list_clips(tmp_path, 1)}) == 4


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"trainlist01.txt": "a/x.avi 1", "testlist01.txt": "a/X.avi"}, "to train and to test"),
        ({"trainlist01.txt": "a/x.avi 2", "classInd.txt": "1 a\n2 b"}, "gives to b"),
        ({"trainlist01.txt": "x.avi"}, "has no class"),
        ({"trainlist02.txt": "a/x.avi"}, "split=N"),
        ({"trainlist01.txt": "a/x.avi", "a/x.avi": "", "a/x.mp4": ""}, "could both be"),
        ({"a_test_split1.txt": "x.avi 3"}, "must be followed by"),
        ({"a/1.mp4": "", "b/1.mp4": "", "stray.mp4": ""}, r"stray\.mp4: its class is unknown"),
        ({"notes.txt": ""}, "holds no clips"),
    ],
)
def test_unclear_data_is_refused_with_its_cause(tmp_path, contents, cause):
    with pytest.raises(UserError, match=cause):
        list_clips(make(tmp_path, contents), 1)
