"""Read weights from our checkpoints, Paddle's .pdparams or .safetensors, running nothing."""

from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError, import_extra
from pipeline.formats import files
from pipeline.formats.pickles import parse_pickle
from pipeline.segments import Array, Arrays

WEIGHTS = "weights.npz"  # of an export
MAX_WEIGHT_BYTES = 4 * 2**30
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def _from_bfloat16(bits: Array) -> Array:
    """NumPy lacks this type, which is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def _read_safetensors(content: bytes, path: Path) -> Arrays:
    safetensors = import_extra("safetensors", "video")
    try:
        tensors = safetensors.deserialize(content)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path}: damaged or truncated ({error}); download it again") from error
    weights = {}
    for name, tensor in tensors:
        kind = tensor["dtype"]
        if kind in FLOATS:
            values = np.frombuffer(tensor["data"], FLOATS[kind])
            values = _from_bfloat16(values) if kind == "BF16" else values
            weights[name] = values.reshape(tensor["shape"])
        elif len(tensor["shape"]) > 1:  # the other integers only count batches
            raise UserError(f"{path}: {name} is quantised to {kind}; use F32, F16 or BF16 weights")
    return weights


def read_weights(path: Path) -> Arrays:
    if path.suffix == ".npz":
        return files.load_arrays(path, "weights" if path.name == WEIGHTS else "checkpoint")[0]
    content = files.read_bytes(path, MAX_WEIGHT_BYTES)
    if path.suffix == ".safetensors":
        return _read_safetensors(content, path)
    if path.suffix in (".pth", ".pt", ".bin") and content.startswith(b"PK"):
        raise UserError(f"{path}: this is PyTorch's format; give the model's .safetensors file")
    stored = parse_pickle(content, path)
    if not isinstance(stored, dict):
        raise UserError(
            f"{path}: expected a dict of weights, as paddle.save writes for a state_dict"
        )
    # Paddle stores a tensor as an array, or as a (name, array) pair.
    values = {
        str(k): v[-1] if isinstance(v, list) and v else v
        for k, v in stored.get("state_dict", stored).items()
    }
    return {
        key: _from_bfloat16(value) if value.dtype == np.uint16 else value  # as Paddle saves it
        for key, value in values.items()
        if isinstance(value, np.ndarray)
    }
