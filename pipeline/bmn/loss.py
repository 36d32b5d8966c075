"""BMN's loss: start + end + regression + classification, and the classes where there are any."""

import paddle
from paddle.nn.functional import binary_cross_entropy_with_logits, log_softmax, sigmoid

from pipeline.bmn.network import BMN
from pipeline.bmn.targets import Targets
from pipeline.engine.tensors import full_precision


def _cross_entropy(
    logits: paddle.Tensor, target: paddle.Tensor, weight: paddle.Tensor
) -> paddle.Tensor:
    return (binary_cross_entropy_with_logits(logits, target, reduction="none") * weight).sum()


def bmn_loss(network: BMN, features: paddle.Tensor, targets: Targets) -> paddle.Tensor:
    boundaries, cells, classes = network(features)
    with full_precision():
        regression, classification = cells[:, 0], cells[:, 1]  # (B, cells)
        if network.joint:
            classification = network.joint_logits(boundaries, classification)
        return (
            _cross_entropy(boundaries, targets.boundary, targets.boundary_weight)
            + ((sigmoid(regression) - targets.iou).square() * targets.iou_weight).sum()
            + _cross_entropy(classification, targets.cell, targets.cell_weight)
            - (log_softmax(classes, axis=1) * targets.label).sum()
        )
