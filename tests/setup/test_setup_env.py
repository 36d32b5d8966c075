"""Platforms are imitated with a fake nvidia-smi and local folders, so nothing is downloaded."""

import importlib.metadata
import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts.setup_env import __main__ as setup
from scripts.setup_env import choosing
from scripts.setup_env.builds import PADDLE_2_BUILD, Card, find_card, gpu_builds
from scripts.setup_env.environment import PADDLES, Environment, Proof, SetupError

H100, T4 = Card("NVIDIA H100", 560, 9.0), Card("Tesla T4", 550, 7.5)
ON_GPU, ON_CPU = Proof("3.1.0", "1.26.4", True), Proof("3.3.1", "2.2.0", False)


@pytest.mark.parametrize(
    ("driver", "capability", "folders", "paddle2"),
    [
        (560, 9.0, ["cu126"], False),  # H100
        (535, 9.0, ["cu126"], False),
        (580, 9.0, ["cu130", "cu129", "cu126"], False),
        (550, 7.5, ["cu126", "cu118"], True),  # T4
        (535, 8.0, ["cu118", "cu126"], True),  # A100
        (580, 7.0, ["cu126", "cu118"], True),  # V100, which CUDA 13 dropped
        (560, 6.0, ["cu126", "cu118"], False),  # P100
        (570, 12.0, ["cu129"], False),  # RTX 5090
        (470, None, ["cu118"], True),
        (418, None, [], False),
        (470, 3.7, [], False),  # K80
    ],
)
def test_builds_follow_the_driver_and_the_card(driver, capability, folders, paddle2, tmp_path):
    builds = gpu_builds(Card("", driver, capability), f"{tmp_path}/", "3.3.1")
    assert [b.sources[1] for b in builds if b.sources] == [(tmp_path / f).as_uri() for f in folders]
    assert (PADDLE_2_BUILD in builds) == (paddle2 and sys.version_info < (3, 13))


def test_an_index_that_names_its_cuda_version_is_taken_as_it_is():
    [build] = gpu_builds(H100, "https://mirror.invalid/stable/cu129/", "3.3.1")
    assert build.sources == ("--extra-index-url", "https://mirror.invalid/stable/cu129/")


@pytest.mark.parametrize(("said", "capability"), [("9.0", 9.0), ("not a valid field", None)])
def test_the_card_is_read_from_nvidia_smi(said, capability, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert find_card() is None
    (tmp_path / "nvidia-smi").write_text(
        '#!/bin/sh\ncase "$1" in -L) echo "GPU 0: NVIDIA H100 (UUID: GPU-1)";; '
        f"*driver_version) echo 560.35.03;; *) echo {said};; esac\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert find_card() == Card("NVIDIA H100", 560, capability)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert find_card() is None


def write_wheel(folder, name, version, on_gpu):
    """A Paddle that, once imported, answers for the proof."""
    answer = json.dumps({"paddle": version, "numpy": "2.2.0", "on_gpu": on_gpu})
    info = f"{name}-{version}.dist-info"
    members = {
        "paddle.py": f"print({answer!r}); raise SystemExit",
        "numpy.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for member, text in members.items():
            wheel.writestr(member, text)


def test_pip_installs_the_right_build_without_ensurepip_and_despite_pip_user(tmp_path, monkeypatch):
    ensurepip = pytest.importorskip("ensurepip", reason="its wheel of pip stands in for PyPI")
    for folder, version in (("cu118", "3.2.0"), ("cu126", "3.1.0"), ("cu130", "3.3.0")):
        write_wheel(tmp_path / "my index" / folder, "paddlepaddle_gpu", version, on_gpu=True)
    site = tmp_path / "site"
    (site / "setuptools-80.dist-info").mkdir(parents=True)
    (site / "setuptools-80.dist-info/METADATA").write_text("Name: setuptools\nVersion: 80\n")
    (site / "sitecustomize.py").write_text("import sys; sys.modules['ensurepip'] = None")
    variables = {
        "PYTHONPATH": site,
        "PIP_USER": 1,
        "PIP_NO_INDEX": 1,
        "PIP_COMPILE": 0,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_FIND_LINKS": Path(ensurepip.__file__).with_name("_bundled").as_uri(),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(choosing, "host_paddle", lambda: None)
    monkeypatch.setattr(choosing, "locked", lambda _: ["paddlepaddle==3.3.1"])
    environment = Environment(tmp_path / "my env")
    proof = choosing.provide_paddle(environment, H100, "gpu", str(tmp_path / "my index"))
    assert (proof.paddle, proof.on_gpu) == ("3.1.0", True)
    assert environment.installed() == {"pip", "paddlepaddle-gpu"}
    assert "--target" in environment.log.read_text()


class Imitated(Environment):
    """`proofs` says how each Paddle fares: `host`, `cpu`, or a folder of the index."""

    def __init__(self, **proofs):
        self.proofs, self.packages = {"cpu": ON_CPU} | proofs, Path("nowhere")
        self.names, self.borrowed, self.paddle, self.pins = set(), [], None, []

    def installed(self):
        return set(self.names)

    def pip(self, command, *words):
        if command == "uninstall":
            self.names -= set(words)
        elif command == "download":
            folders = [Path(word).name for word in words if word.startswith("file:")]
            self.downloaded = folders[0] if folders else "pypi"
            if self.downloaded not in self.proofs:
                raise SetupError("No matching distribution")

    def install(self, pins, *words):
        self.pins = pins
        if "paddlepaddle" in words:
            self.paddle, self.names = "cpu", self.names | {"paddlepaddle"}
        elif "--editable" not in words:
            self.paddle, self.names = self.downloaded, self.names | {"paddlepaddle-gpu", "cudnn"}

    def borrow(self, folders):
        self.borrowed = folders

    def borrows(self):
        return bool(self.borrowed)

    def prove(self):
        proof = self.proofs[self.paddle if self.names & PADDLES else "host"]
        if proof is None:
            raise SetupError("no kernel image")
        return proof


@pytest.fixture
def make_setup(tmp_path, monkeypatch):
    def run(environment, card, device="auto", extras=()):
        host = importlib.metadata.distribution("pytest") if "host" in environment.proofs else None
        monkeypatch.setenv("PADDLE_INDEX", str(tmp_path))
        monkeypatch.setattr(choosing, "host_paddle", lambda: host)
        monkeypatch.setattr(setup, "find_card", lambda: card)
        monkeypatch.setattr(setup, "Environment", lambda _: environment)
        setup.set_up(tmp_path, set(extras), device, paddle2=False)
        return environment

    return run


def test_a_working_paddle_is_kept_with_its_numpy(make_setup):
    environment = make_setup(Imitated(host=ON_GPU, cu126=ON_GPU), T4)
    assert (environment.names, environment.borrows()) == (set(), True)
    assert [pin for pin in environment.pins if pin.startswith("numpy")] == ["numpy>=1.26.4,<2"]


@pytest.mark.parametrize(
    ("host", "device"), [(None, "auto"), (Proof("2.4.2", "1.24.0", True), "auto"), (ON_CPU, "gpu")]
)
def test_a_paddle_that_will_not_do_gives_way_to_the_first_build_that_works(
    host, device, make_setup
):
    environment = make_setup(Imitated(host=host, cu126=None, cu118=ON_GPU), T4, device)
    assert (environment.paddle, environment.borrows()) == ("cu118", False)


@pytest.mark.parametrize("builds", [{}, {"cu126": None}, {"cu126": ON_CPU}])
def test_without_a_working_gpu_build_the_cpu_trains_and_one_line_says_so(
    builds, make_setup, capsys
):
    environment = make_setup(Imitated(**builds), H100)
    assert environment.names == {"paddlepaddle"}
    [line] = [line for line in capsys.readouterr().out.splitlines() if "H100" in line]
    assert "CPU" in line and "PADDLE_INDEX" in line
    make_setup(environment, H100)
    assert capsys.readouterr().out == ""
    make_setup(environment, H100, extras=["video"])
    assert "installing Paddle" not in capsys.readouterr().out


@pytest.mark.parametrize("card", [H100, None])
def test_asking_for_a_gpu_never_falls_back(card, make_setup):
    environment = make_setup(Imitated(), card)
    with pytest.raises(SetupError, match="GPU"):
        make_setup(environment, card, "gpu")
    assert environment.names == {"paddlepaddle"}


@pytest.mark.parametrize(("numpy_major", "paddle"), [(2, "cpu"), (1, "gpu")])
def test_the_locks_hold_what_the_package_asks_for(numpy_major, paddle):
    lines = [line for line in choosing.locked(numpy_major) if not line.startswith("#")]
    assert not [line for line in lines if "/" in line], "a lock must suit any index"
    pins = [pin for pin in map(Requirement, lines) if not pin.marker or pin.marker.evaluate()]
    versions = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    for wanted in map(Requirement, importlib.metadata.requires("paddle-tal")):
        extras = (paddle, "video", "test", "dev", "visualdl")
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in extras)
        if applies and (name := canonicalize_name(wanted.name)) != "paddle-tal":
            assert name in versions and versions[name] in wanted.specifier, "run make lock"
