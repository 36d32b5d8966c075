import signal
import subprocess
import sys

import pytest

from pipeline.core import runtime
from pipeline.core.errors import UserError


@pytest.mark.parametrize(
    ("cpuinfo", "path"),
    [
        ("GenuineIntel avx2", None),
        ("AuthenticAMD sse2", None),
        ("AuthenticAMD avx2", "5"),
        ("AuthenticAMD avx2 avx512f avx512_vnni", "9"),
    ],
)
def test_the_math_path_follows_the_processor(cpuinfo, path):
    assert runtime.mkl_cpu_type(cpuinfo) == path


def test_a_missing_gpu_is_an_error():
    with pytest.raises(UserError, match="gpu:99"):
        runtime.start("gpu:99")


@pytest.mark.parametrize(
    ("handler", "status"), [("signal.SIG_DFL", -signal.SIGTERM), ("lambda *_: sys.exit(7)", 7)]
)
def test_kill_does_what_it_would_without_paddle(handler, status):
    program = f"""
import signal, sys
from pipeline.core import runtime
signal.signal(signal.SIGTERM, {handler})
runtime.start("cpu")
signal.raise_signal(signal.SIGTERM)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == status and "Traceback" not in ended.stdout + ended.stderr


def test_starting_leaves_the_callers_garbage_collectable():
    program = """
import gc, weakref
from pipeline.core import runtime
class Loop: pass
loop = Loop()
loop.itself, alive = loop, weakref.ref(loop)
runtime.start("cpu")
del loop
gc.collect()
print(gc.isenabled(), alive())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines()[-1] == "True None"
