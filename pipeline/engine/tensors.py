"""Small bridges between NumPy and Paddle that every model uses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import paddle
from paddle import nn

from pipeline.core.errors import UserError
from pipeline.segments import Array, Arrays


def add_constant(layer: nn.Layer, name: str, values: Array) -> None:
    """Attach a tensor that is exported with the layer, but neither trained nor checkpointed."""
    values = np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else np.int64)
    layer.register_buffer(name, paddle.to_tensor(values), persistable=False)


def normal_parameter(layer: nn.Layer, shape: list[int], fan_in: int) -> paddle.Tensor:
    start = nn.initializer.Normal(0, (2 / fan_in) ** 0.5)
    return layer.create_parameter(shape, default_initializer=start)


def freeze(layer: nn.Layer, frozen: bool = True) -> None:
    """A frozen layer gets no gradient, so no backward work, and keeps its batch-norm statistics."""
    for name, parameter in layer.named_parameters():
        parameter.trainable = not (frozen or name.endswith(("_mean", "_variance")))
    for norm in layer.sublayers():
        if frozen and isinstance(norm, nn.BatchNorm2D):
            norm.eval()


def full_precision() -> Any:
    """A context that stays in float32 under mixed precision."""
    return paddle.amp.auto_cast(enable=False)


def weights_of(model: nn.Layer) -> Arrays:
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def set_weights(model: nn.Layer, weights: Mapping[str, Array], source: object) -> None:
    """Load every weight of `model`, or refuse: Paddle itself only warns of those it skips."""
    state = model.state_dict()
    for name, tensor in state.items():
        found = tuple(weights[name].shape) if name in weights else "missing"
        if found != tuple(tensor.shape):
            raise UserError(
                f"{source}: its {name} is {found}, but this network needs {tuple(tensor.shape)}; "
                "use the recipe and the feature width that these weights were trained with"
            )
    for name, tensor in state.items():
        tensor.set_value(np.array(weights[name], np.float32, order="C"))


def run_eagerly(model: nn.Layer, *inputs: Array) -> list[Array]:
    """The outputs of `model` in evaluation mode."""
    model.eval()
    with paddle.no_grad():
        outputs = model(*map(paddle.to_tensor, inputs))
    return [output.numpy() for output in outputs]
