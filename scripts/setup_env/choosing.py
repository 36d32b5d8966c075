"""Give an environment a Paddle that works: the one already here, a GPU build, or the CPU build."""

import importlib.metadata
import re
import sys
import tempfile
from itertools import chain
from pathlib import Path

from scripts.setup_env.builds import Build, Card, gpu_builds
from scripts.setup_env.environment import PADDLES, Environment, Proof, SetupError

LOCKS = Path(__file__).resolve().parents[2] / "locks"
CPU_BUILD = Build("Paddle for CPUs", "paddlepaddle")
OLDEST_PADDLE = (2, 6)


def say(message: str) -> None:
    print(f"setup: {message}", flush=True)


def locked(numpy_major: int) -> list[str]:
    """Compiled packages must agree on NumPy's major version, so each has its own lock."""
    return (LOCKS / f"numpy{numpy_major}.txt").read_text(encoding="utf-8").splitlines()


def pins_around(numpy: str) -> list[str]:
    """The locked versions, but for a NumPy that a Paddle is known to work with."""
    major = int(numpy.split(".")[0])
    others = [pin for pin in locked(min(major, 2)) if not pin.startswith("numpy==")]
    return [*others, f"numpy>={numpy},<{major + 1}"]


def locked_paddle() -> str:
    """The newest version that is locked for any platform."""
    versions = re.findall(r"^paddlepaddle==([\d.]+)", "\n".join(locked(2)), re.MULTILINE)
    return max(versions, key=lambda version: [int(part) for part in version.split(".")])


def host_paddle() -> importlib.metadata.Distribution | None:
    """The Paddle of the Python that runs this script."""
    found = (importlib.metadata.distributions(name=name) for name in sorted(PADDLES, reverse=True))
    return next(chain.from_iterable(found), None)


def _already_working(environment: Environment) -> Proof | None:
    own, host = environment.installed() & PADDLES, host_paddle()
    if not own and host and str(environment.packages) not in sys.path:
        # Its dependencies can lie in another folder than itself, as after `pip install --user`.
        folders = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        environment.borrow(list(dict.fromkeys([str(host.locate_file("")), *folders])))
    # The environment's own CPU build follows the lock instead, and gives way to a GPU build.
    if "paddlepaddle-gpu" not in own and not environment.borrows():
        return None
    try:
        proof = environment.prove()
    except SetupError as error:
        say(f"the Paddle that is already here does not work ({error})")
        return None
    version = tuple(map(int, re.findall(r"\d+", proof.paddle)[:2]))
    if (0, 0) < version < OLDEST_PADDLE:  # a build from source calls itself 0.0.0
        say(f"the Paddle that is already here, {proof.paddle}, is too old")
        return None
    return proof


def install_build(environment: Environment, build: Build) -> Proof:
    say(f"installing {build.name}")
    pins = locked(build.numpy_major)
    if build is CPU_BUILD:
        environment.uninstall({"paddlepaddle-gpu"})
        environment.install(pins, build.requirement, "setuptools")
        return environment.prove()
    with tempfile.TemporaryDirectory() as scratch:
        # The download comes first, so that a missing wheel costs no working Paddle.
        impatient = ("--timeout", "20", "--retries", "1")
        wheel_only = ("--no-deps", "--only-binary", ":all:", "--dest", scratch)
        environment.pip("download", *impatient, *wheel_only, *build.sources, build.requirement)
        environment.uninstall(PADDLES)  # all builds are the one package `paddle`
        environment.install(pins, *build.sources, *Path(scratch).iterdir(), "setuptools")
    return environment.prove()


def _first_on_gpu(environment: Environment, builds: list[Build]) -> Proof:
    failure = "none suits this card and driver"
    for build in builds:
        before = environment.installed()
        try:
            proof = install_build(environment, build)
            if proof.on_gpu:
                return proof
            failure = f"{build.name} sees no GPU"
        except SetupError as error:
            failure = f"{build.name}: {error}"
        environment.uninstall(environment.installed() - before)  # gigabytes of CUDA libraries
    raise SetupError(failure)


def provide_paddle(environment: Environment, card: Card | None, device: str, index: str) -> Proof:
    """`device` is auto, cpu, gpu or gpu:N."""
    needs_gpu = device.startswith("gpu")
    present = _already_working(environment)
    if present and (present.on_gpu or not needs_gpu):
        say(f"keeping Paddle {present.paddle}, which is already here")
        if card and device == "auto" and not present.on_gpu:
            say(f"it does not use the {card.name}; for one that does, run make setup DEVICE=gpu")
        return present
    if needs_gpu and card is None:
        raise SetupError("DEVICE=gpu, but nvidia-smi lists no GPU; check the driver")
    environment.borrow([])
    if card and device != "cpu":
        try:
            return _first_on_gpu(environment, gpu_builds(card, index, locked_paddle()))
        except SetupError as error:
            problem = f"no GPU build of Paddle works on the {card.name} ({error})"
            remedy = "run PADDLE_INDEX=URL make setup DEVICE=gpu, as docs/setup.md explains"
            if needs_gpu:
                raise SetupError(f"{problem}; {remedy}") from error
            say(f"{problem}, so the CPU will train; to try again, {remedy}")
    return install_build(environment, CPU_BUILD)
