"""Device, threads and the math library's path: everything that is set for the whole process."""

import atexit
import ctypes
import functools
import gc
import os
import platform
import re
import signal
import sys
import threading
import warnings
from pathlib import Path
from types import ModuleType

from pipeline.core.errors import UserError, import_extra

# Importing Paddle sets OMP_NUM_THREADS=1 if it is unset. So if Paddle was imported first, a 1
# probably came from Paddle and not from the user, and we ignore it.
_ASKED_THREADS = os.environ.get("OMP_NUM_THREADS", "")
if "paddle" in sys.modules and _ASKED_THREADS == "1":
    _ASKED_THREADS = ""


# make starts a process for each stage, so it tells them all when it began.
STARTED = float(os.environ.get("TAL_STARTED") or 0) or None


def rank() -> int:
    return int(os.environ.get("PADDLE_TRAINER_ID", "0"))


def world_size() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM", "1"))


def is_leader() -> bool:
    """Whether this is the one process of a data-parallel job that prints and writes."""
    return rank() == 0


@functools.cache
def threads() -> int:
    """OMP_NUM_THREADS, or this process's share of the physical cores that it may use."""
    if _ASKED_THREADS.isdigit():
        return max(int(_ASKED_THREADS), 1)
    import joblib

    neighbours = int(os.environ.get("PADDLE_LOCAL_SIZE", "1"))
    return max(int(joblib.cpu_count(only_physical_cores=True)) // neighbours, 1)


def mkl_cpu_type(cpuinfo: str) -> str | None:
    """The code path to force on Paddle's MKL, which otherwise treats AMD processors as old."""
    words = set(cpuinfo.split())
    if "AuthenticAMD" not in words:
        return None
    paths = {"avx512_vnni": "9", "avx512f": "7", "avx2": "5"}
    return next((path for flag, path in paths.items() if flag in words), None)


@functools.cache
def _tune_process() -> None:
    # Idle OpenMP workers otherwise spin for 200 ms, on the cores that load the next batch.
    os.environ.setdefault("KMP_BLOCKTIME", "1")
    os.environ.setdefault("GLOG_minloglevel", "2")
    warnings.filterwarnings("ignore", message="No ccache found|When training, we now always track")
    if platform.libc_ver()[0] != "glibc":
        return
    if cpu_type := mkl_cpu_type(Path("/proc/cpuinfo").read_text()):
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", cpu_type)
    # Keep freed activations in one heap: mapping them afresh costs a page fault every 4 KB.
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(option, value)


@functools.cache
def _import_paddle() -> ModuleType:
    """Collecting garbage among its many objects, now and at exit, would slow every command."""
    atexit.register(gc.freeze)
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_extra("paddle", "cpu")
    finally:
        gc.freeze()  # these two calls move every object to the generation that is rarely searched
        gc.unfreeze()
        if collecting:
            gc.enable()


def _take_back_sigterm() -> None:
    """Paddle's handler allocates memory, so `kill` can leave a run hung and its folder locked."""
    if threading.current_thread() is threading.main_thread():
        # Python still remembers the handler that Paddle replaced.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)


def start(device: str = "auto") -> str:
    """Import Paddle, tuned for this machine, and select a device. Returns the device's name."""
    _tune_process()
    paddle = _import_paddle()
    _take_back_sigterm()
    paddle.base.core.set_num_threads(threads())
    gpus = paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0
    if not re.fullmatch(r"auto|cpu|gpu(:\d+)?", device):
        raise UserError(f"the device '{device}' is unknown; use auto, cpu, gpu or gpu:N")
    if device == "auto":
        device = "gpu" if gpus else "cpu"
    if device == "gpu":
        device = f"gpu:{os.environ.get('FLAGS_selected_gpus', '0').split(',')[0]}"
    if device != "cpu" and int(device.partition(":")[2]) >= gpus:
        build = "GPU" if paddle.is_compiled_with_cuda() else "CPU-only"
        raise UserError(
            f"device {device} was asked for, but this {build} build of Paddle sees {gpus} GPUs: "
            "set device=cpu, or install paddlepaddle-gpu on a machine with a GPU"
        )
    # FLAGS_cudnn_deterministic stays off: it puts some kernels on a single GPU thread, and the
    # gradient of `gather` would still differ from run to run.
    # On a CPU, copying out of a strided view is several times slower than a plain kernel.
    paddle.set_flags({"FLAGS_use_stride_kernel": device != "cpu"})
    paddle.set_device(device)
    return device


def on_gpu() -> bool:
    """After `start`: whether networks run on a GPU."""
    return bool(sys.modules["paddle"].get_device() != "cpu")
