import csv
import json
import urllib.error
import urllib.request

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.labels import read_labels
from pipeline.formats.review import Action, ReviewedVideo
from pipeline.formats.submission import write_submission
from pipeline.segments import Segments
from tests.helpers import intervals, tal
from tests.numbered import write_numbered
from tests.report.browsing import reviewing

FOUND = Segments.of([(0.2, 0.6), (1, 1.4)], [0.9, 0.4], ["serve", "smash"])


def ask(url, content=None, **headers):
    """The status and the body of a GET, or of a PUT if there is content."""
    body, method = (None, "GET") if content is None else (json.dumps(content).encode(), "PUT")
    headers = {"Content-Type": "application/json"} | headers
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, body, headers, method=method)) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def state(address):
    return json.loads(ask(f"{address}videos/0")[1])


def accept_first(address, **headers):
    own = state(address)
    own["actions"][0]["status"] = "accepted"
    return ask(f"{address}videos/0", own, **headers)


@pytest.fixture
def words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_submission(tmp_path / "found.json", {"match": FOUND})
    return [write_numbered(tmp_path / "match.mp4", 50), "--detections", "found.json"]


@given(
    st.lists(st.tuples(intervals, st.sampled_from(["undecided", "accepted", "rejected"]))),
    st.lists(intervals, max_size=4),
)
def test_only_time_that_a_person_settled_is_checked(rows, confirmed):
    def seconds(spans):
        return {second for start, end in spans for second in range(int(start), int(end))}

    def under(status):
        return seconds(span for span, own in rows if own == status)

    actions = [Action(start=s, end=e, label="a", status=status) for (s, e), status in rows]
    video = ReviewedVideo(actions=actions, confirmed=confirmed, duration_s=70)
    empty = (seconds(confirmed) | under("rejected")) - under("undecided")
    assert seconds(video.unchecked) == set(range(70)) - empty - under("accepted")


def test_it_serves_only_its_videos_and_only_to_its_own_page(words, tmp_path):
    with reviewing(*words) as address:
        root, before = address.rsplit("/", 2)[0], (tmp_path / "reviewed.json").read_bytes()
        assert root.startswith("http://127.0.0.1:")
        assert ask(f"{address}videos/0/file", Range="bytes=4-7") == (206, b"ftyp")
        for url in (f"{root}/", f"{root}/videos/0/file", f"{address}found.json"):
            assert ask(url)[0] == 404
        for path in ("videos/1/file", "videos/0/pieces/1", "videos/0/../../found.json"):
            assert ask(address + path)[0] == 404
        assert ask(address, Host="other.example")[0] == 400
        assert accept_first(address, Origin="http://other.example")[0] == 403
        assert accept_first(address, **{"Content-Type": "text/plain"})[0] == 415
        backwards = {"start": 1, "end": 0, "label": "", "status": "accepted"}
        assert ask(f"{address}videos/0", state(address) | {"actions": [backwards]})[0] == 400
        assert (tmp_path / "reviewed.json").read_bytes() == before
        assert accept_first(address, Origin=root)[0] == 200


def test_new_detections_replace_only_the_undecided(words, tmp_path):
    with reviewing(*words) as address:
        accept_first(address)
    newer = Segments.of([(0.25, 0.65), (1.5, 1.9)], [0.9, 0.8], ["serve", "serve"])
    write_submission(tmp_path / "found.json", {"match": newer})
    with reviewing(*words) as address:
        rows = [(action["start"], action["status"]) for action in state(address)["actions"]]
    assert rows == [(0.2, "accepted"), (1.5, "undecided")]


def test_earlier_labels_are_carried_over(words, tmp_path):
    rows = ["match,0.2,0.5,serve,", "match,0.8,2,ignore,", "old,5,6,拉,validation", "quiet,,,,"]
    labels = tmp_path / "labels.csv"
    labels.write_text("\n".join(["video,start,end,label,subset", *rows]), "utf-8")
    with reviewing(*words, "--labels", labels) as address:
        waiting = [own for own in state(address)["actions"] if own["status"] == "undecided"]
    assert [action["label"] for action in waiting] == ["smash"]
    before, after = read_labels(labels).videos, read_labels(tmp_path / "reviewed.json").videos
    assert after.keys() == before.keys()
    for name, video in before.items():
        assert (after[name].subset, after[name].classes) == (video.subset, video.classes)
        assert np.array_equal(after[name].actions.bounds, video.actions.bounds)
        assert np.array_equal(after[name].ignored.bounds, video.ignored.bounds)


def test_a_review_without_decisions_is_not_called_the_wrong_file(words, capsys):
    with reviewing(*words):
        assert tal("cut", "reviewed.json", words[0], "--out", "reel.mp4") == 2
    assert "nothing in it is checked yet" in capsys.readouterr().err


def test_it_never_saves_over_other_work(words, tmp_path, capsys):
    def refused(*more):
        assert tal("review", *words, *more, "--no-browser") == 2
        return capsys.readouterr().err

    out = tmp_path / "reviewed.json"
    (tmp_path / "mine.json").write_text('{"database": {}}')
    assert "not an earlier result" in refused("--out", "mine.json")
    with reviewing(*words) as address:
        accept_first(address)
        assert "another tal review" in refused()
        kept = out.read_text("utf-8")
        out.write_text(kept.replace("serve", "drive", 1), "utf-8")
        status, message = ask(f"{address}videos/0", state(address) | {"confirmed": [[0, 2]]})
        assert status == 500 and b"another program changed it" in message
    assert "edited outside" in refused()
    out.write_text(kept, "utf-8")
    write_numbered(tmp_path / "match.mp4", 100)
    assert "rename the video" in refused()
    assert out.read_text("utf-8") == kept


def test_predictions_are_in_time_order_above_a_threshold_and_counted(filmed, tmp_path, capsys):
    def predict(*options):
        words = [filmed / "data/match #0.mp4", "--run", filmed / "run", "--out", tmp_path / "a.csv"]
        assert tal("predict", *words, *options) == 0
        return table("a.csv")

    def table(name):
        return list(csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines()))

    everything = predict()
    starts, scores = ([float(row[key]) for row in everything] for key in ("start", "score"))
    assert starts == sorted(starts)
    threshold = sorted(scores)[1]
    kept = predict("--threshold", threshold, "--summary", tmp_path / "totals.csv")
    assert kept == [row for row in everything if float(row["score"]) >= threshold] != everything
    [total] = table("totals.csv")
    assert (total["label"], int(total["count"])) == ("<img src=x>拉", len(kept))
    seconds = sum(float(row["end"]) - float(row["start"]) for row in kept)
    assert float(total["seconds"]) == pytest.approx(seconds, abs=0.01)
    assert f"{len(kept):7} {seconds:9.1f}  <img" in capsys.readouterr().out


def test_subtitles_for_several_videos_spare_a_users_own(filmed, tmp_path, capsys):
    (tmp_path / "match #1.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nMine\n")
    assert tal("predict", filmed / "data", "--run", filmed / "run", "--out", f"{tmp_path}.srt") == 2
    assert "match #1.srt: it exists" in capsys.readouterr().err
