"""Each job runs in a fresh process, so that its peak memory is its own."""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import paddle

from pipeline.core import runtime
from scripts.bench import bmn, extraction, two_stream, weak
from scripts.bench.timing import Figures, quietly

PARTS = {"bmn": bmn, "weak": weak, "extraction": extraction, "two-stream": two_stream}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time paddle-tal.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    device = runtime.start(arguments.device)
    if runtime.threads() > 1 and os.environ.get("OMP_NUM_THREADS") == "1":
        del os.environ["OMP_NUM_THREADS"]  # Paddle wrote it, and each job would obey it
    print(f"Paddle {paddle.__version__} on {device}, {runtime.threads()} threads", flush=True)
    with tempfile.TemporaryDirectory() as scratch:

        def measure(job: Callable[[Path], Figures]) -> Figures:
            spawn = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, spawn, runtime.start, (device,)) as pool:
                return pool.submit(quietly, job, Path(scratch)).result()

        for name in [arguments.only] if arguments.only else PARTS:
            print("", *PARTS[name].report(measure, Path(scratch)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
