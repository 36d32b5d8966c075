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
