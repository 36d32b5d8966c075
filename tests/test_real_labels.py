"""The published recipes, shortened, on the real labels with generated features."""

import csv
import json
import shutil

import numpy as np
import pytest

from pipeline import api
from pipeline.formats.labels import read_labels
from tests.helpers import TINY, train_weak

pytestmark = pytest.mark.slow


def generated(actions, times_s, classes, width, seed):
    """Noise, in which each action lights up its class's channels and some that all share."""
    values = np.random.default_rng(seed).random((len(times_s), width), np.float32) ** 4
    for start, end, label in zip(actions.starts, actions.ends, actions.labels, strict=True):
        inside = (times_s >= start) & (times_s < end)
        values[inside, classes.index(label) :: len(classes) + 1] += 3
        values[inside, len(classes) :: len(classes) + 1] += 1
    return values


def test_the_activitynet_recipe(shared, tmp_path):
    data = shutil.copytree(shared / "activitynet", tmp_path / "data", copy_function=shutil.copyfile)
    data.chmod(0o755)
    (data / "csv_mean_100").mkdir()
    labels = read_labels(data / "anet_anno_action.json")
    with (data / "video_info_new.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["subset"] != "testing"][:300]
    for seed, row in enumerate(rows):
        times_s = (np.arange(100) + 0.5) / 100 * float(row["seconds"])
        values = generated(labels.videos[row["video"]].actions, times_s, labels.classes, 400, seed)
        np.savetxt(data / f"csv_mean_100/{row['video']}.csv", values, "%.3f", ",", header="f0")
    settings = {"train.epochs": 2, "train.batch_size": 4, "device": TINY["device"]}
    result = api.run(data, tmp_path / "run", "activitynet", settings)
    results = json.loads(result.submission.with_suffix(".json").read_text())["results"]
    assert results.keys() == {row["video"] for row in rows if row["subset"] == "validation"}
    assert result.validation_auc > 50


def test_the_thumos14_recipe_in_both_layouts(shared, tmp_path):
    source, joint, apart = shared / "thumos14", tmp_path / "joint", tmp_path / "apart"
    arrays = source / "Thumos14reduced-Annotations"
    shutil.copytree(arrays, joint / arrays.name)
    labels = read_labels(arrays / "videoname.npy")
    features = np.empty(len(labels.videos), object)
    for seed, duration_s in enumerate(np.load(arrays / "duration.npy").ravel()):
        video, times_s = list(labels.videos.values())[seed], np.arange(0.32, duration_s, 0.64)
        features[seed] = generated(video.actions, times_s, labels.classes, 2048, seed)
        (apart / video.subset).mkdir(parents=True, exist_ok=True)
        np.save(apart / video.subset / video.name, features[seed])
    np.save(joint / "Thumos14reduced-I3D-JOINTFeatures.npy", features)
    for name in ("gt.json", "split_train.txt", "split_test.txt"):
        shutil.copyfile(source / name, apart / name)
    brief = {"epochs": 3, "steps_per_epoch": 8, "learning_rate": 0.0002}
    for data in (joint, apart):
        run = tmp_path / f"{data.name}-run"
        train_weak(data, run, "thumos14", {"train": brief, "device": TINY["device"]})
        found = json.loads((run / "export/validation/detections.json").read_text())["results"]
        assert len(found) >= 210
        assert json.loads((run / "export/validation/metrics.json").read_text())["map"] > 5
