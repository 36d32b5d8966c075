"""Read pickled arrays without running anything that the file names.

The stand-ins below take the place of NumPy's constructors, which trust their arguments enough
to turn bytes into pointers. Arrays are rebuilt from their bytes alone.
"""

import io
import math
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.segments import Array


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.value = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


def _from_buffer(content: Any, dtype: _Dtype, shape: Any, order: Any = "C") -> Array:
    if isinstance(content, str):  # Python 2 kept bytes in strings
        content = content.encode("latin1")
    return np.frombuffer(content, dtype.value).reshape(shape, order=order)


class _Array:
    value: Any = None

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, content = state[-4:]
        if dtype.value.hasobject:
            self.value = list(content)
        else:
            self.value = _from_buffer(content, dtype, shape, "F" if fortran else "C")


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda dtype, raw: _from_buffer(raw, dtype, ()).item(),
    ("numpy.core.numeric", "_frombuffer"): lambda *arguments: _from_buffer(*arguments),
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
    ("builtins", "bytes"): lambda: b"",
    ("builtins", "tuple"): lambda items: tuple(items),  # how Paddle pickles a tensor
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if (known, name) not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is not allowed")
        stand_in = _STAND_INS[known, name]
        # A fresh callable, so that the file cannot set attributes on a shared one.
        return lambda *arguments: stand_in(*arguments)


def _unwrap(value: Any, seen: dict[int, Any]) -> Any:
    if isinstance(value, _Array):
        value = value.value
    if not isinstance(value, dict | list | tuple):
        return value
    if id(value) not in seen:  # a pickle can name one list exponentially often
        if isinstance(value, dict):
            seen[id(value)] = {key: _unwrap(item, seen) for key, item in value.items()}
        else:
            seen[id(value)] = [_unwrap(item, seen) for item in value]
    return seen[id(value)]


def parse_pickle(content: bytes, name: object) -> Any:
    """Dicts, lists, numbers, text and arrays. Tuples and object arrays come back as lists."""
    try:
        return _unwrap(_DataUnpickler(io.BytesIO(content), encoding="latin1").load(), {})
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(
            f"{name}: cannot read this pickle ({error}); if it is truncated, copy it again, and "
            "otherwise save it with plain dicts, lists and NumPy arrays only"
        ) from error


def parse_npy(content: bytes, name: object) -> Any:
    """The array of an .npy file, or the items of an object array as a list."""
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            stream
        )
        if dtype.hasobject:
            items = parse_pickle(stream.read(), name)
            return items[0] if shape == () else items
        flat = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if fortran else "C")
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{name}: truncated, or not an .npy file ({error}); copy it again"
        ) from error
