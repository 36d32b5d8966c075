"""Save a model for `paddle.inference` or ONNX, run it there, and check that nothing changed."""

import functools
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from unittest import mock

import numpy as np
import paddle
from paddle import inference, nn

from pipeline.core import runtime
from pipeline.core.errors import UserError, import_extra
from pipeline.engine.tensors import run_eagerly, set_weights
from pipeline.formats.files import (
    atomic_path,
    file_fingerprint,
    load_arrays,
    read_json,
    store_arrays,
)
from pipeline.formats.weights import WEIGHTS
from pipeline.segments import Array, Arrays

Forward = Callable[..., list[Array]]
Inputs = Sequence[Array]
Shape = Sequence[int | None]
PROGRAM_FOLDER = f"paddle-{paddle.__version__.split('.')[0]}"  # 2 and 3 cannot share programs
TOLERANCE = 5e-3
# These fusions lose track of shapes, and Paddle then rejects its own program.
SHAPE_BREAKING_PASSES = ("operator_reshape_onednn_fuse_pass", "operator_unsqueeze_onednn_fuse_pass")
# This only rewords error messages, and it crashes if any caller's path holds a comma.
TRACEBACK_REWRITER = "paddle.jit.dy2static.program_translator.update_op_callstack_with_origin_info"
# Which operators oneDNN runs on a CPU. It speeds up images' networks most with "all", but it copies
# a tensor to reshape it, so a network of matrix products gives it only those that it can fuse.
OneDNN = Literal["all", "fused", "none"]


def program_file(prefix: Path) -> Path:
    for suffix in (".json", ".pdmodel"):
        if (path := Path(f"{prefix}{suffix}")).is_file():
            return path
    raise UserError(f"{prefix}: there is no .json or .pdmodel of that name; give an exported model")


class Predictor:
    """An exported model, run with oneDNN on a CPU."""

    def __init__(self, prefix: Path, onednn: OneDNN = "all") -> None:
        self._program = program_file(prefix)
        config = inference.Config(str(self._program), f"{prefix}.pdiparams")
        config.disable_glog_info()
        kind, _, number = paddle.get_device().partition(":")
        if kind == "gpu":
            config.enable_use_gpu(256, int(number))
        elif not hasattr(config, "set_mkldnn_cache_capacity"):
            pass  # builds for ARM and Apple silicon have no oneDNN
        elif onednn != "none":
            config.enable_mkldnn()
            for name in SHAPE_BREAKING_PASSES:
                config.delete_pass(name)
            if onednn == "fused":
                config.delete_pass("onednn_placement_pass")
            config.set_mkldnn_cache_capacity(8)
        else:
            config.disable_mkldnn()
        config.set_cpu_math_library_num_threads(runtime.threads())
        self._predictor = inference.create_predictor(config)
        # In Paddle 3, a program run without oneDNN can leave its thread believing that tensors are
        # NHWC, which breaks the oneDNN programs that the thread runs next.
        self._own_thread = ThreadPoolExecutor(1) if onednn == "none" and kind != "gpu" else None

    @property
    def input_shapes(self) -> list[list[int]]:
        """-1 stands for any size."""
        # The predictor does not tell, and paddle.jit.load would unpickle a file to find out.
        if self._program.suffix == ".pdmodel":
            program = paddle.base.core.ProgramDesc(self._program.read_bytes())  # owns the variables
            variables = program.block(0).all_vars()
            return [v.shape() for v in variables if v.name() in self._predictor.get_input_names()]
        operators = read_json(self._program)["program"]["regions"][0]["blocks"][0]["ops"]
        return [
            operator["O"][0]["TT"]["D"][1] for operator in operators if operator["#"] == "1.data"
        ]

    def __call__(self, *inputs: Array) -> list[Array]:
        predictor = self._predictor
        for name, values in zip(predictor.get_input_names(), inputs, strict=True):
            predictor.get_input_handle(name).copy_from_cpu(np.ascontiguousarray(values))
        if self._own_thread:
            self._own_thread.submit(predictor.run).result()
        else:
            predictor.run()
        # A predictor leaves the process at one thread, which would slow any training after it.
        paddle.base.core.set_num_threads(runtime.threads())
        return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


def save_program(model: nn.Layer, shapes: Sequence[Shape], folder: Path) -> Path:
    """Write `folder`/model.*, whole or not at all. Returns the files' common prefix."""
    model.eval()
    specs = [paddle.static.InputSpec(list(s), "float32", f"input{i}") for i, s in enumerate(shapes)]
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    with warnings.catch_warnings(), mock.patch(TRACEBACK_REWRITER, lambda program: program):
        warnings.simplefilter("ignore")  # the tracer's remarks on Paddle's own code
        paddle.jit.save(model, str(partial / "model"), specs)
    for path in partial.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)
    return folder / "model"


def _errors(found: list[Array], expected: list[Array]) -> Array:
    """(outputs,) the largest difference in each."""
    pairs = zip(found, expected, strict=True)
    return np.array([np.max(np.abs(got - want) / (1 + np.abs(want))) for got, want in pairs])


def _as_tf32(tensor: paddle.Tensor) -> paddle.Tensor:
    """With the last 13 bits of each value dropped."""
    bits = np.ascontiguousarray(tensor.numpy()).view(np.uint32)
    return paddle.to_tensor((bits & np.uint32(0xFFFFE000)).view(np.float32))


def round_like_tf32(model: nn.Layer) -> nn.Layer:
    """Make a model multiply as recent GPUs do, with ten bits of precision."""
    for parameter in model.parameters():
        if parameter.ndim > 1:
            parameter.set_value(_as_tf32(parameter))
    for layer in model.sublayers():
        if isinstance(layer, nn.Linear | nn.Conv1D | nn.Conv2D | nn.Conv3D):
            layer.register_forward_pre_hook(lambda _, inputs: tuple(map(_as_tf32, inputs)))
    return model


def check_outputs(
    name: Path, exported: list[Array], expected: list[Array], in_tf32: Callable[[], list[Array]]
) -> None:
    """An export may differ from its model by rounding only.

    How far a GPU's rounding carries depends on the network, so `in_tf32` measures that.
    """
    errors = _errors(exported, expected)
    if (errors < TOLERANCE).all() or (errors < TOLERANCE + 3 * _errors(in_tf32(), expected)).all():
        return
    raise UserError(
        f"{name}: the export differs from the trained model by {errors.max():.2g}; try device=cpu "
        "or another Paddle version, and report this"
    )


def save_onnx(prefix: Path, path: Path) -> Forward:
    """Convert an exported program, and return the result as onnxruntime runs it."""
    if PROGRAM_FOLDER == "paddle-2":
        raise UserError("ONNX export needs Paddle 3; install that, or set onnx=false")
    converter = import_extra("paddle2onnx", "onnx")
    onnxruntime = import_extra("onnxruntime", "onnx")
    with atomic_path(path) as partial:
        converter.export(
            str(program_file(prefix)),
            f"{prefix}.pdiparams",
            str(partial),
            opset_version=17,
            optimize_tool="None",
        )
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]
    return lambda *inputs: list(session.run(None, dict(zip(names, inputs, strict=True))))


@dataclass(frozen=True)
class Exportable:
    """How to build a model, and what its program takes."""

    build: Callable[[], nn.Layer]
    shapes: Sequence[Shape]
    onednn: OneDNN = "all"

    def _loaded(self, weights: Arrays, source: Path) -> nn.Layer:
        model = self.build()
        set_weights(getattr(model, "network", model), weights, source)  # through a scoring wrapper
        return model

    def export(
        self, weights: Arrays, probes: Sequence[Inputs], folder: Path, onnx: bool = False
    ) -> None:
        """Write a checked program, and the weights from which any Paddle can remake it.

        `probes` should differ in size, since kernels do.
        """
        shutil.rmtree(folder, ignore_errors=True)
        model = self._loaded(weights, folder)
        expected = [run_eagerly(model, *values) for values in probes]
        prefix = save_program(model, self.shapes, folder / PROGRAM_FOLDER)
        exports: dict[Path, Forward] = {prefix.parent: Predictor(prefix, self.onednn)}
        if onnx:
            exports[folder / "model.onnx"] = save_onnx(prefix, folder / "model.onnx")

        def in_tf32(values: Inputs) -> list[Array]:
            return run_eagerly(round_like_tf32(self._loaded(weights, folder)), *values)

        for name, forward in exports.items():
            for values, outputs in zip(probes, expected, strict=True):
                check_outputs(name, forward(*values), outputs, functools.partial(in_tf32, values))
        digests = {
            path.relative_to(folder).as_posix(): file_fingerprint(path)
            for path in prefix.parent.iterdir()
        }
        store_arrays(folder / WEIGHTS, "weights", weights, programs=digests)

    def open(self, folder: Path) -> tuple[Predictor, Arrays]:
        """The program in `folder`, and its weights."""
        weights, header = load_arrays(folder / WEIGHTS, "weights")
        # Paddle can crash on a damaged program, so it gets only one that is known to be whole.
        digests = {
            folder / name: digest
            for name, digest in header.get("programs", {}).items()
            if name.startswith(f"{PROGRAM_FOLDER}/")
        }
        if digests and (folder / PROGRAM_FOLDER).is_dir():
            for path, digest in digests.items():
                if file_fingerprint(path) != digest:
                    raise UserError(f"{path}: it is truncated or damaged; copy or export it again")
            return Predictor(folder / PROGRAM_FOLDER / "model", self.onednn), weights
        # Another Paddle or an earlier release exported it. It is remade aside, as it is an input.
        with tempfile.TemporaryDirectory() as scratch:
            model = self._loaded(weights, folder)
            prefix = save_program(model, self.shapes, Path(scratch) / PROGRAM_FOLDER)
            return Predictor(prefix, self.onednn), weights
