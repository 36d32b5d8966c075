"""Run inside the new environment: convolve with its Paddle, on a GPU if Paddle sees one."""

import json

import numpy as np
import paddle

if __name__ == "__main__":
    on_gpu = paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0
    paddle.set_device("gpu" if on_gpu else "cpu")
    picture = paddle.to_tensor(np.ones((1, 8, 4, 4), np.float32), stop_gradient=False)
    total = paddle.nn.functional.conv2d(picture, paddle.ones([8, 8, 3, 3])).sum()
    total.backward()
    expected = (8 * 2 * 2) * (8 * 3 * 3)  # the outputs, each a sum of that many ones
    if not np.allclose([total.numpy().sum(), picture.grad.numpy().sum()], expected):
        raise SystemExit("a convolution gave a wrong result")
    print(json.dumps({"paddle": paddle.__version__, "numpy": np.__version__, "on_gpu": on_gpu}))
