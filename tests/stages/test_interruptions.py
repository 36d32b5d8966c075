"""Real processes: killed midway, and launched in parallel."""

import signal
import socket

import paddle
import pytest

from pipeline import api
from pipeline.training.history import read_log
from tests.helpers import TINY, flags, python

# Dies with a file half written, at the n-th write into a folder; saves after every step.
KILLER = """
import os, pathlib, signal, sys
from pipeline.commands import main
where, count, replace = sys.argv[1], int(sys.argv[2]), pathlib.Path.replace
def dying(partial, path):
    global count
    count -= where in str(path)
    if not count:
        os.truncate(partial, partial.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(partial, path)
pathlib.Path.replace = dying
if "train" in where:
    from pipeline.training import loop
    loop.SAVE_EVERY_S = 0
main(sys.argv[3:])
"""
KILLS = [
    ("run/features/", 11),
    ("run/split/", 2),
    ("run/instances/", 1),
    ("run/features/index", 1),
    ("run/train/fold0/last", 12),
    ("run/train/fold0/last", 20),
    ("run/export/fold0/weights", 1),
    ("run/export/candidates/", 2),
    ("run/infer/candidates/", 2),
    ("run/submission.zip", 1),
]


def test_a_run_killed_in_every_stage_ends_as_an_uninterrupted_one(finished, tmp_path):
    command = ["run", "--data", finished / "data", "--run", tmp_path / "run", *flags(TINY)]
    for where, count in KILLS:
        killed = python("-c", KILLER, where, count, *command)
        assert killed.returncode == -signal.SIGKILL, (where, killed.stderr)
    assert python("-m", "pipeline", *command).returncode == 0
    assert (tmp_path / "run/submission.zip").read_bytes() == (
        finished / "run/submission.zip"
    ).read_bytes()
    assert not list(tmp_path.rglob("*.partial"))


# Fails the job if any process but the leader opens a file of the run for writing.
WATCHED = """
import os, sys
from pipeline.commands import main
def watch(event, details):
    if event == "open" and "/run/" in str(details[0]) and details[2] & (os.O_WRONLY | os.O_RDWR):
        os._exit(9)
if os.environ["PADDLE_TRAINER_ID"] != "0":
    sys.addaudithook(watch)
assert os.environ["PADDLE_TRAINERS_NUM"] == "2"
sys.exit(main())
"""


@pytest.mark.skipif(
    paddle.is_compiled_with_cuda(), reason="a GPU build's launcher starts a process for each GPU"
)
def test_two_processes_train_the_model_that_one_does(data, tmp_path):
    settings = TINY | {"network.dropout": 0}  # the one thing that each process draws for itself
    api.run(data, tmp_path / "alone", settings=settings)
    (tmp_path / "watched.py").write_text(WATCHED)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        master = f"127.0.0.1:{free.getsockname()[1]}"
    launcher = ["-m", "paddle.distributed.launch", "--nproc_per_node", 2, "--host", "127.0.0.1"]
    launcher += ["--master", master, "--log_dir", tmp_path / "log", tmp_path / "watched.py"]
    done = python(*launcher, "run", "--data", data, "--run", tmp_path / "run", *flags(settings))
    assert done.returncode == 0, done.stdout + done.stderr
    alone, together = (read_log(tmp_path / name / "train/fold0") for name in ("alone", "run"))
    assert together[0]["loss"] == pytest.approx(alone[0]["loss"], rel=1e-2)
    assert together[-1]["score"] == pytest.approx(alone[-1]["score"], abs=2)
    assert api.evaluate(data / "answers.json", tmp_path / "run/submission.zip", 20).auc > 60
