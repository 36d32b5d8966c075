import os
import tempfile

# Two test workers share the machine, and one thread gives the same sums everywhere.
os.environ["OMP_NUM_THREADS"] = "1"
# Exported backbones stay out of the user's own cache.
os.environ["HF_ASSETS_CACHE"] = (_cache := tempfile.TemporaryDirectory()).name

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from pipeline import api
from pipeline.core import runtime
from pipeline.formats import files
from tests.helpers import TINY, easy_video, write_data, write_video

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="auto", help="auto, cpu, gpu or gpu:N")


@pytest.fixture(scope="session", autouse=True)
def device(request):
    TINY["device"] = runtime.start(request.config.getoption("--device"))
    return TINY["device"]


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture
def data(tmp_path):
    return write_data(tmp_path / "my data")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, device):
    """A whole run, and its data. Tests that change it use `rerun`."""
    folder = tmp_path_factory.mktemp("finished")
    api.run(write_data(folder / "data"), folder / "run", settings=TINY)
    return folder


@pytest.fixture
def rerun(finished, tmp_path):
    return shutil.copytree(finished / "run", tmp_path / "run")


@pytest.fixture(scope="session")
def filmed(tmp_path_factory, device):
    """A run on a folder of videos that flash, through a user's own tiny extractor."""
    pytest.importorskip("av")
    import paddle

    from pipeline.engine.exporting import save_program

    folder, rows = tmp_path_factory.mktemp("filmed"), ["video,start,end,label"]
    for seed in range(4):
        values, actions = easy_video(seed)
        name = f"match #{seed}"
        write_video(
            folder / f"data/{name}.mp4",
            [np.full((32, 32, 3), 20 + 200 * (v > 1), np.uint8) for v in values[:, 2]],
        )
        rows += [f"{name},{a['start_id']},{a['end_id']},<img src=x>拉" for a in actions]
    (folder / "data/labels.csv").write_text("\n".join(rows))
    paddle.seed(0)
    extractor = paddle.nn.Sequential(paddle.nn.Conv2D(3, 4, 32), paddle.nn.Flatten())
    prefix = save_program(extractor, [[None, 3, 32, 32]], folder / "extractor")
    api.run(folder / "data", folder / "run", settings=TINY | {"fps": 10, "extract.model": prefix})
    return folder


@pytest.fixture
def eager_exports(monkeypatch):
    """Exports that hold weights alone, for tests of many runs: tracing takes most of a tiny one."""
    from pipeline.engine.exporting import Exportable
    from pipeline.engine.tensors import run_eagerly

    def export(self, weights, probes, folder, onnx=False):
        files.store_arrays(folder / "weights.npz", "weights", weights)

    def open_(self, folder):
        weights, _ = files.load_arrays(folder / "weights.npz", "weights")
        return partial(run_eagerly, self._loaded(weights, folder)), weights

    monkeypatch.setattr(Exportable, "export", export)
    monkeypatch.setattr(Exportable, "open", open_)
