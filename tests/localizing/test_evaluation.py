import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.formats.labels import Labels, Video
from pipeline.formats.submission import read_segments, read_submission, write_results
from pipeline.localizing.card import Prediction
from pipeline.localizing.evaluation import evaluate
from pipeline.localizing.measuring import Yardstick
from pipeline.segments import Segments
from tests.helpers import tal


def rows(*values):
    """From (start, end, class, score)."""
    starts, ends, labels, scores = zip(*values, strict=True)
    return Segments.of(list(zip(starts, ends, strict=True)), scores, labels)


@pytest.fixture
def labels(tmp_path):
    def write(*lines):
        (tmp_path / "labels.csv").write_text("\n".join(["video,start,end,label,subset", *lines]))
        return tmp_path / "labels.csv"

    return write


def test_rows_of_other_subsets_cost_nothing(labels):
    path = labels("a,0,10,x,validation", "b,0,10,x,train", "c,0,10,x,test")
    own = {"a": rows((0, 10, "x", 0.5), (20, 30, "x", 0.4))}
    everything = own | {"b": rows(*[(40, 50, "x", 0.9)] * 50)}
    alone, beside = (evaluate(path, found, 2, subset="validation") for found in (own, everything))
    assert (beside.auc, beside.map) == (alone.auc, 100)


@pytest.mark.parametrize("listed", [(), ("b,,,",)])
def test_rows_on_a_video_without_actions_are_wrong(labels, listed):
    found = {"a": rows((0, 10, "x", 0.5)), "b": rows((0, 10, "x", 0.9))}
    assert evaluate(labels("a,0,10,x", *listed), found).map == 50


@pytest.mark.parametrize(("labelled", "predicted"), [("v_Ab", "Ab"), ("Ab", "v_Ab")])
def test_activitynets_prefix_and_a_classs_case_do_not_matter(labels, labelled, predicted):
    scores = evaluate(
        labels(f"{labelled},0,10,Long jump"), {predicted: rows((0, 10, "long Jump", 1))}
    )
    assert (scores.map, scores.missing_videos, scores.unlabelled_videos) == (100, 0, 0)


def test_instants_match_within_the_tolerance_beside_spans(labels):
    path = labels("a,0.04,0.04,hit", "a,5,5,hit", "a,10,20,rally")
    found = {"a": rows((0.12, 0.12, "hit", 0.9), (5, 5.24, "hit", 0.8), (10, 20, "rally", 0.7))}
    assert evaluate(path, found, tolerance=0.08).ap_by_class == {"hit": 50, "rally": 100}
    assert evaluate(path, found, tolerance=0.12).map == 100
    assert evaluate(path, found, fps=25).map == 75
    with pytest.raises(UserError, match="--tolerance"):
        evaluate(path, found)


def test_ignored_spans_are_not_scored(labels):
    path = labels("a,0,10,x", "a,20,60,ignore", "a,30,40,x")
    scores = evaluate(path, {"a": rows((45, 55, "x", 0.9), (0, 10, "x", 0.5))})
    assert (scores.map, scores.segmental.f1[50], scores.segmental.accuracy) == (100, 100, 100)


def test_nothing_is_scored_past_the_last_line_of_a_class_a_frame(tmp_path):
    (tmp_path / "a.txt").write_text("x\n" * 10 + "background\n" * 10)
    found = {"a": rows((30, 40, "x", 0.9), (0, 4, "x", 0.5))}
    scores = evaluate(tmp_path, found, tious=[0.5], fps=2)
    assert (scores.map, scores.segmental.accuracy) == (100, 90)


def test_the_command_scores_our_own_csv(labels, tmp_path, capsys):
    path = labels("--0ed,0,10,x", "--0ed,10,20,y")
    found = {"--0ed": rows((0, 4.5, "x", 0.9), (10, 20, "y", 0.8))}
    [out] = write_results(tmp_path / "found.csv", found)
    assert tal("evaluate", path, out, "--tious", "0.3,0.7,0.1", "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["map_by_tiou"] == {"0.3": 100, "0.4": 100, "0.5": 50, "0.6": 50, "0.7": 50}
    assert (scores["map"], scores["ap_by_class"]) == (70, {"x": 40, "y": 100})
    assert scores["f1"] == {"10": 100, "25": 100, "50": 50}
    assert (scores["edit"], scores["accuracy"]) == (100, 72.5)
    assert read_segments(out)["--0ed"].scores.tolist() == [0.9, 0.8]
    assert read_segments(path)["--0ed"].ends.tolist() == [10, 20]


@pytest.mark.parametrize("tious", [(0.3, 0.5, 0.7), (0, 1, 0.5), (0.5, 0.7), (0.1, 0.9, 1e-9)])
def test_thresholds_that_make_no_range_are_refused(labels, tious):
    with pytest.raises(UserError, match="first, the last and the step"):
        evaluate(labels("a,0,1,x"), {"a": rows((0, 1, "x", 1))}, tious=tious)


risky = st.text("'=+-@a ", min_size=1, max_size=4).filter(lambda text: text == text.strip())


@settings(max_examples=40)
@given(risky, risky)
def test_our_csv_reads_back_the_same_and_holds_no_formula(tmp_path_factory, video, label):
    out = tmp_path_factory.getbasetemp() / "risky.csv"
    write_results(out, {video: rows((0.1, 2, label, 1e-5))})
    cells = out.read_text("utf-8-sig").splitlines()[1].split(",")
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    found = read_submission(out)[video]
    assert (found.bounds.tolist(), found.labels[0], found.scores[0]) == ([[0.1, 2]], label, 1e-5)


def test_actionformers_figures(shared):
    for split, expected in {"gtea/split1": 57.2, "salads/split5": 53.2}.items():
        paths = (shared / split / name for name in ("answers.json", "actionformer.json"))
        assert round(evaluate(*paths, tious=(0.3, 0.7, 0.1)).map, 1) == expected


def test_a_fold_allows_instants_the_same_slack_as_the_whole_set():
    hit, late = rows((1, 1, "x", 1)), rows((1.1, 1.1, "x", 1))
    slow, fast = Video("slow", hit, fps=10), Video("fast", hit, fps=50)
    whole, found = Labels(None, {"slow": slow, "fast": fast}), {"fast": Prediction(*[late] * 3)}
    fold = whole.having([fast])
    assert Yardstick(whole, 1, Settings()).recall(found, fold).curve[-1] == 100
    assert Yardstick(fold, 1, Settings()).recall(found).curve[-1] == 0
