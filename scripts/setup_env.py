"""Build a virtual environment with the project and the Paddle that suits this machine.

It runs before anything is installed, so it uses the standard library alone.
"""

import argparse
import hashlib
import importlib.metadata
import shutil
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PEER = "ppvideo==2.3.1"


def installed_paddle() -> importlib.metadata.Distribution | None:
    names = ("paddlepaddle-gpu", "paddlepaddle")
    return next(
        (found for name in names for found in importlib.metadata.distributions(name=name)), None
    )


def has_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU " in subprocess.run([tool, "-L"], capture_output=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("extras", help="comma-separated")
    parser.add_argument("--paddle2", action="store_true", help="use paddlepaddle-gpu 2.6.2")
    arguments = parser.parse_args()
    folder, extras = arguments.folder, set(filter(None, arguments.extras.split(",")))

    version = hashlib.sha256((PROJECT / "pyproject.toml").read_bytes() + bytes(PROJECT)).hexdigest()
    stamp = folder / "installed.txt"
    done = set(stamp.read_text().split()) if stamp.is_file() else set()
    if extras | {version} <= done:
        return

    present = None if arguments.paddle2 else installed_paddle()
    if present:
        paddle, pins = set(), ["numpy<2"] if present.version.startswith("2.") else []
    else:
        paddle = {"gpu" if arguments.paddle2 or has_gpu() else "cpu"}
        pins = ["paddlepaddle-gpu==2.6.2"] if arguments.paddle2 else []
    if not (folder / "bin" / "pip").is_file():
        venv.create(folder, with_pip=True, symlinks=True)
    if present and folder.resolve() != Path(sys.prefix).resolve():
        # Unlike system_site_packages, this also reaches a Paddle inside another environment.
        packages = next(folder.glob("lib/python*/site-packages"))
        (packages / "installed_paddle.pth").write_text(f"{present.locate_file('')}\n")

    wanted = ",".join(sorted(extras | paddle))
    print(f"installing paddle-tal[{wanted}] into {folder}", flush=True)
    pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    subprocess.run(
        [*pip, "--editable", f"{PROJECT}[{wanted}]" if wanted else str(PROJECT), *pins], check=True
    )
    if "dev" in extras:
        subprocess.run([*pip, "--no-deps", PEER], check=True)
    stamp.write_text("\n".join(extras | {version} | (done if version in done else set())))


if __name__ == "__main__":
    main()
