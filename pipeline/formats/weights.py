"""Read weights from our checkpoints, Paddle's .pdparams or .safetensors, running nothing."""

from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError, import_extra
from pipeline.formats import files
from pipeline.formats.pickles import parse_pickle
from pipeline.segments import Array

WEIGHTS = "weights.npz"  # of an export
MAX_WEIGHT_BYTES = 4 * 2**30


def read_weights(path: Path) -> dict[str, Array]:
    if path.suffix == ".npz":
        return files.load_arrays(path, "weights" if path.name == WEIGHTS else "checkpoint")[0]
    content = files.read_bytes(path, MAX_WEIGHT_BYTES)
    if path.suffix == ".safetensors":
        safetensors = import_extra("safetensors", "video")
        try:
            return dict(import_extra("safetensors.numpy", "video").load(content))
        except safetensors.SafetensorError as error:
            raise UserError(f"{path}: damaged or truncated ({error}); download it again") from error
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
    return {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
