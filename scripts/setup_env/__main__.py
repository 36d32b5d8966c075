"""`make setup`. It returns at once when nothing has changed since the last time."""

import argparse
import compileall
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
from dataclasses import asdict
from pathlib import Path

from scripts.setup_env.builds import PADDLE_2_BUILD, PADDLE_INDEX, Card, find_card
from scripts.setup_env.choosing import (
    LOCKS,
    host_paddle,
    install_build,
    pins_around,
    provide_paddle,
    say,
)
from scripts.setup_env.environment import Environment, Proof, SetupError
from scripts.setup_env.pythons import PADDLE_PYTHONS, python_for_paddle

PROJECT = LOCKS.parent
PEER = "ppvideo==2.3.1"  # what `make bench` measures against


def situation(card: Card | None, index: str) -> str:
    """A digest of all that decides what is installed."""
    host = host_paddle()
    sources = [PROJECT / "pyproject.toml", *sorted(LOCKS.glob("*.txt"))]
    facts = [PROJECT, card, index, host and (host.name, host.version)]
    return hashlib.sha256(repr([facts, [s.read_bytes() for s in sources]]).encode()).hexdigest()


def set_up(folder: Path, extras: set[str], device: str, paddle2: bool) -> None:
    if not re.fullmatch(r"auto|cpu|gpu(:\d+)?", device):
        raise SetupError(f"DEVICE={device} is unknown; use auto, cpu, gpu or gpu:N")
    stamp = folder / "installed.json"
    last = json.loads(stamp.read_text()) if stamp.is_file() else {}
    index = os.environ.get("PADDLE_INDEX") or last.get("index", PADDLE_INDEX)
    card = find_card()
    now, done = situation(card, index), set(last.get("extras", []))
    proof = Proof(**last["proof"]) if last.get("situation") == now else None
    if proof and device.startswith("gpu") and not proof.on_gpu:
        proof = None
    if proof and extras <= done:
        return

    environment = Environment(folder)
    if proof is None:
        stamp.write_text(json.dumps(last | {"situation": None}))  # in case we stop halfway
        if paddle2:
            proof = install_build(environment, PADDLE_2_BUILD)
        else:
            proof = provide_paddle(environment, card, device, index)
    wanted = sorted(extras | done)
    suffix = f"[{','.join(wanted)}]" if wanted else ""
    say(f"installing paddle-tal{suffix} into {folder}")
    environment.install(pins_around(proof.numpy), "--editable", f"{PROJECT}{suffix}")
    # pip leaves an editable package uncompiled. Where PYTHONDONTWRITEBYTECODE is set, as in many
    # containers, every command would compile it again.
    compileall.compile_dir(PROJECT / "pipeline", quiet=1)
    if "dev" in wanted:
        environment.pip("install", "--no-deps", PEER)
    say(f"Paddle {proof.paddle} works on the {'GPU' if proof.on_gpu else 'CPU'}")
    state = {"situation": now, "index": index, "extras": wanted, "proof": asdict(proof)}
    stamp.write_text(json.dumps(state))


def main() -> int:
    parser = argparse.ArgumentParser(description="Build an environment for paddle-tal.")
    parser.add_argument("folder", type=Path, nargs="?", default=Path(".venv"))
    parser.add_argument("--extras", default="", help="comma-separated, such as video,onnx")
    parser.add_argument("--device", default="auto", help="auto, cpu, gpu or gpu:N")
    parser.add_argument("--paddle2", action="store_true", help="use paddlepaddle-gpu 2.6.2")
    arguments = parser.parse_args()
    extras = set(re.findall(r"[\w-]+", arguments.extras))
    try:
        if sysconfig.get_python_version() not in PADDLE_PYTHONS and not host_paddle():
            older = python_for_paddle(arguments.folder)
            return subprocess.call([older, "-m", "scripts.setup_env", *sys.argv[1:]])
        set_up(arguments.folder, extras, arguments.device, arguments.paddle2)
    except SetupError as error:
        log = arguments.folder / "setup.log"
        details = f". {log} has the details" if log.is_file() else ""
        print(f"setup: {error}{details}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
