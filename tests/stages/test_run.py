"""All seven stages, and what happens when they run again."""

import json
import shutil

import numpy as np
import pytest

from pipeline import api
from pipeline.bmn.scanning import Scanner
from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.dataset import demo
from pipeline.dataset.demo import generate_match
from pipeline.engine.exporting import PROGRAM_FOLDER
from pipeline.formats.submission import read_submission
from pipeline.runs.folder import Request, open_run
from pipeline.runs.paths import STAGES
from tests.helpers import BRIEF, TEST, TINY, WIDTH, easy_video, tal, write_json, write_pickle

TEST_VIDEO = "比赛 100_v1.2"


def redone(capsys, run, **settings):
    capsys.readouterr()
    api.run_stages(STAGES, None, run, settings=settings)
    printed = capsys.readouterr().out
    return [stage for stage in STAGES if f"{stage}: up to date" not in printed]


def test_training_learns_to_find_and_name_actions(finished, rerun, capsys):
    answers = finished / "data/answers.json"
    trained = api.evaluate(answers, rerun / "submission.zip", 20)
    assert trained.auc > 60
    assert trained.map is None
    assert tal("evaluate", answers, rerun / "detections.json", "--json") == 0
    assert json.loads(capsys.readouterr().out)["map"] > 50
    assert 12 <= sum(map(len, read_submission(rerun / "detections.json").values())) <= 22  # of 15
    redone(capsys, rerun, **{"train.epochs": 0})
    assert api.evaluate(answers, rerun / "submission.zip", 20).auc < trained.auc - 30


def test_a_setting_reruns_only_what_it_affects(rerun, capsys, monkeypatch):
    monkeypatch.setattr(Scanner, "outputs", None)  # none of these needs the network again
    assert redone(capsys, rerun) == []
    soft_nms = {"decode.method": "soft_nms"}
    assert redone(capsys, rerun, **soft_nms) == ["export", "infer", "submission"]
    assert redone(capsys, rerun, test_set="validation") == ["features", "infer", "submission"]
    (rerun / "submission.zip").write_bytes(b"half")
    assert redone(capsys, rerun) == ["submission"]


def test_a_changed_setting_shelves_the_model_and_going_back_restores_it(rerun, capsys):
    checkpoint, submission = rerun / "train/fold0/best.npz", (rerun / "submission.zip").read_bytes()
    written = checkpoint.stat().st_mtime_ns
    untrained = {"train.epochs": 0}
    assert redone(capsys, rerun, **untrained) == ["train", "export", "infer", "submission"]
    redone(capsys, rerun, **{"train.epochs": 2})
    assert checkpoint.stat().st_mtime_ns == written
    assert (rerun / "submission.zip").read_bytes() == submission


def test_a_stage_refuses_stale_or_busy_ground(rerun, data):
    with pytest.raises(UserError, match="train stage is out of date"):
        api.run_stages(["infer"], None, rerun, settings={"seed": 5})
    with open_run(Settings, Request(rerun)), pytest.raises(UserError, match="busy"):
        api.run_stages(["split"], None, rerun)
    with pytest.raises(UserError, match="data lies in the run folder"):
        api.run(data, data.parent)


@pytest.mark.parametrize("recipe", ["rank12", "stock"])
def test_classic_recipes_submit_for_videos_of_any_length(data, tmp_path, recipe):
    write_pickle(data / TEST / "short.pkl", np.ones((1, WIDTH)))
    small = {key: value for key, value in TINY.items() if "steps" not in key}
    small |= {"windows.durations": 16, "train.epochs": 1}
    small |= {"windows.test_stride": 16 if recipe == "stock" else None}
    result = api.run(data, tmp_path / "run", recipe, small)
    rows = read_submission(result.submission)
    assert rows["short"].bounds.tolist() == [[0, 0.1]]
    if recipe == "stock":
        assert len(rows[TEST_VIDEO]) == 20
    else:  # it keeps every window's rows, and leaves the trimming to the metric
        assert len(rows[TEST_VIDEO]) > 200


def test_the_activitynet_recipe_reads_its_own_layout(tmp_path):
    database, subsets = {}, ["video,subset"]
    (tmp_path / "data/csv_mean_100").mkdir(parents=True)
    for number, subset in enumerate(["training"] * 6 + ["validation", "testing", "training"]):
        values, actions = easy_video(number, 100)
        scale = 1 + number  # each video has its own length, and so its own rate
        rows = [
            {"segment": [a["start_id"] * scale, a["end_id"] * scale], "label": "x"} for a in actions
        ]
        database[f"v_{number}"] = {
            "duration_second": 20 * scale,
            "duration_frame": 600,
            "feature_frame": 300,
            "annotations": rows,
        }
        subsets.append(f"v_{number},{subset}")
        if number < 8:
            np.savetxt(
                tmp_path / f"data/csv_mean_100/v_{number}.csv",
                values,
                delimiter=",",
                header="f0",
                comments="",
            )
    write_json(tmp_path / "data/anet_anno_action.json", database)
    (tmp_path / "data/video_info_new.csv").write_text("\n".join(subsets))
    small = TINY | {"windows.length": 50, "windows.durations": 12, "network.map_convs": 0}
    small |= {"network.match_hidden": 32, "network.map_channels": 16, "train.learning_rate": 0.01}
    result = api.run(tmp_path / "data", tmp_path / "run", "activitynet", small)
    assert result.validation_auc > 40
    assert list(read_submission(result.submission)) == ["v_7"]


def test_folds_fuse_refit_adds_one_model_and_runs_ensemble(finished, rerun, tmp_path, capsys):
    answers, card = finished / "data/answers.json", rerun / "export/model.json"
    redone(capsys, rerun, folds=2)
    assert list(json.loads(card.read_text())["members"]) == ["fold0", "fold1"]
    assert len(read_submission(rerun / "export/validation/proposals.json")) == 8
    assert api.evaluate(answers, rerun / "submission.zip", 20).auc > 60
    written = (rerun / "train/fold1/best.npz").stat().st_mtime_ns
    redone(capsys, rerun, refit=True)
    assert list(json.loads(card.read_text())["members"]) == ["refit"]
    assert (rerun / "train/fold1/best.npz").stat().st_mtime_ns == written
    assert tal("ensemble", rerun, finished / "run", "--out", tmp_path / "both.zip") == 0
    assert api.evaluate(answers, tmp_path / "both.zip", 20).auc > 60


def test_an_export_alone_predicts_as_stage_6_did_even_from_another_paddle(finished, tmp_path):
    export = shutil.copytree(finished / "run/export", tmp_path / "copy")
    source = finished / "data" / TEST
    assert tal("predict", source, "--run", export, "--out", tmp_path / "out.json") == 0
    assert (tmp_path / "out.json").read_text() == (finished / "run/submission.json").read_text()
    (export / "fold0" / PROGRAM_FOLDER).rename(export / "fold0/paddle-0")
    model = api.load_model(export)
    expected = read_submission(finished / "run/detections.json")[TEST_VIDEO]
    assert np.array_equal(model.predict(easy_video(100)[0]).detections.bounds, expected.bounds)
    for fields, cause in (({"extractor": "other"}, "extractor"), ({"fps": 30}, "30 fps")):
        with pytest.raises(UserError, match=cause):
            model.predict(write_pickle(tmp_path / "a.pkl", np.ones((50, WIDTH)), **fields))
    with pytest.raises(UserError, match="transposed"):
        model.predict(np.ones((WIDTH, 50)))


def test_onnx_export(rerun, capsys):
    pytest.importorskip("paddle2onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    redone(capsys, rerun, onnx=True)
    session = onnxruntime.InferenceSession(str(rerun / "export/fold0/model.onnx"))
    assert session.get_inputs()[0].shape[2] == WIDTH


def test_the_generator_stays_fixed():
    video, features = generate_match("generated_train_0000", 9000, 16)
    assert (len(video.actions), video.actions.bounds.sum()) == pytest.approx((29, 9447.48))
    assert features.sum(dtype=float) == pytest.approx(172096.0, rel=1e-5)


def test_scores_lie_between_zero_and_one(finished):
    for name in ("submission", "detections"):
        results = json.loads((finished / f"run/{name}.json").read_text())["results"]
        scores = [row["score"] for rows in results.values() for row in rows]
        assert 0 < min(scores) < max(scores) < 1


@pytest.mark.parametrize(
    "pattern", ["model.json", "*/weights.npz", "*/*/*.pdiparams", "*/*/model.[jp][sd][om]*"]
)
def test_a_truncated_export_is_named_and_made_again(finished, rerun, tmp_path, capsys, pattern):
    path = next((rerun / "export").glob(pattern))
    path.write_bytes(path.read_bytes()[:200])
    source = finished / "data" / TEST
    assert tal("predict", source, "--run", rerun, "--out", tmp_path / "out.json") == 2
    assert path.name in capsys.readouterr().err
    if pattern.endswith("pdiparams"):
        assert tal("run", "--run", rerun) == 0
        assert tal("predict", source, "--run", rerun, "--out", tmp_path / "out.json") == 0


def test_the_demo_trains_and_scores_on_held_out_matches(tmp_path, capsys, eager_exports):
    demo.generate(tmp_path / "data", train=4, test=2, frames=1500, width=16)
    assert tal("demo", "--data", tmp_path / "data", "--run", tmp_path / "run", **BRIEF) == 0
    scores = api.evaluate(tmp_path / "data" / demo.TEST_LABELS, tmp_path / "run/submission.zip")
    assert capsys.readouterr().out.endswith(f"(not a leaderboard score):\n{scores}\n")
    assert len(scores.recall.videos) == 2
