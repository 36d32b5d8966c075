"""The hub is imitated by a server of the test's own."""

import json
import logging
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import paddle
import pytest

from pipeline.core.errors import UserError
from pipeline.formats.weights import read_weights
from pipeline.video import hub
from pipeline.video.program_cache import cached_program

constants = pytest.importorskip("huggingface_hub.constants")
downloading = pytest.importorskip("huggingface_hub.file_download")


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.path.startswith("/timm/small/resolve/") else 404)
        for name, value in {"ETag": '"1"', "X-Repo-Commit": "a" * 40, "Content-Length": 7}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"weights")

    def log_message(self, *_):
        pass


@pytest.fixture
def set_endpoint(tmp_path, monkeypatch):
    """What HF_ENDPOINT does, though the hub's library reads that only on import."""

    def point_at(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        for module in (constants, downloading):  # older releases keep a copy in the second
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)  # "wait for ever"

    return point_at


def test_a_mirror_serves_weights_once_and_without_log_lines(set_endpoint, caplog):
    caplog.set_level(logging.INFO)  # as importing Paddle does
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        set_endpoint(server.server_port)
        assert hub.weights_file("timm/small").read_bytes() == b"weights"
        with pytest.raises(UserError, match="timm/smal: neither a file, nor a model"):
            hub.weights_file("timm/smal")
        server.shutdown()
    assert hub.weights_file("timm/small").read_bytes() == b"weights"
    assert caplog.records == []


@pytest.mark.parametrize("hangs", [False, True])
def test_an_unreachable_hub_is_not_waited_for(hangs, set_endpoint, monkeypatch):
    monkeypatch.setattr(hub, "PATIENCE_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if hangs:
            silent.listen()
        set_endpoint(silent.getsockname()[1])
        with pytest.raises(UserError, match=r"cannot reach .* HF_ENDPOINT .* give that file"):
            hub.weights_file("timm/small")


@pytest.mark.parametrize(
    "name", ["a.safetensors", "/no/such/model", "my weights/a", "a/b/c.safetensor", r"C:\a", "./a"]
)
def test_a_mistyped_path_is_not_taken_for_a_models_name(name):
    with pytest.raises(UserError, match="no such file of weights"):
        hub.weights_file(name)


VALUES = np.array([[1.5, -0.25], [2.0**-7, 96]], np.float32)  # exact in all these types
BFLOAT16 = np.array([[0x3FC0, 0xBE80], [0x3C00, 0x42C0]], np.uint16)


def safetensors_file(path, kind, values):
    tensor = {"dtype": kind, "shape": values.shape, "data_offsets": [0, values.nbytes]}
    header = json.dumps({"w": tensor}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + values.tobytes())
    return path


@pytest.mark.parametrize(
    ("kind", "stored"), [("F32", VALUES), ("F16", VALUES.astype("f2")), ("BF16", BFLOAT16)]
)
def test_safetensors_of_any_float_type_give_their_values(kind, stored, tmp_path):
    weights = read_weights(safetensors_file(tmp_path / "a.safetensors", kind, stored))
    assert np.array_equal(weights["w"], VALUES)


def test_paddles_bfloat16_is_not_read_as_whole_numbers(tmp_path):
    paddle.save({"w": paddle.to_tensor(VALUES).astype("bfloat16")}, str(tmp_path / "a.pdparams"))
    assert np.array_equal(read_weights(tmp_path / "a.pdparams")["w"], VALUES)


def test_quantised_weights_are_refused(tmp_path):
    with pytest.raises(UserError, match="quantised"):
        read_weights(safetensors_file(tmp_path / "a.safetensors", "I8", VALUES.astype("i1")))


def test_a_program_is_exported_again_only_if_its_copy_is_damaged(tmp_path, monkeypatch):
    exports = []

    def export(folder):
        exports.append(folder)
        folder.mkdir()
        (folder / "model.json").write_text("program")

    def exports_after_opening(key):
        with cached_program(key, export) as prefix:
            assert prefix.with_suffix(".json").read_text() == "program"
        return len(exports)

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path))
    assert [exports_after_opening(key) for key in "aaba"] == [1, 1, 2, 2]
    (tmp_path / "paddle-tal/a/model.json").write_text("prog")
    assert [exports_after_opening(key) for key in "aa"] == [3, 3]
    unwritable = tmp_path / "paddle-tal/a/model.json"
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(unwritable))
    assert [exports_after_opening(key) for key in "aa"] == [4, 5]
