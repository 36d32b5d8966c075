"""The class-set network: several small members, each of which classifies every snippet."""

import math

import paddle
from paddle import nn
from paddle.nn.functional import relu, softmax

from pipeline.localizing.task import add_normalization
from pipeline.weak.card import WeakBlueprint

POOLED_SNIPPETS = 3  # a member's logits are averaged over as many
SPARSE_LOG_ODDS = 4  # of background against all classes, before any evidence


def repeat_edges(rows: paddle.Tensor, count: int) -> paddle.Tensor:
    """(..., T, channels) with `count` more copies of the first and of the last snippet."""
    first, last = rows[..., :1, :], rows[..., -1:, :]
    return paddle.concat([first] * count + [rows] + [last] * count, axis=-2)


def moving_mean(rows: paddle.Tensor, size: int) -> paddle.Tensor:
    """(..., T, channels) to (..., T - size + 1, channels)."""
    shifted = [rows[..., k : (k + 1 - size) or None, :] for k in range(size)]
    return paddle.add_n(shifted) / size


class MemberLinear(nn.Layer):
    """A linear layer for each member, applied in one multiplication."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        start = nn.initializer.Normal(0, gain * (2 / (inputs + outputs)) ** 0.5)
        self.weight = self.create_parameter([members, inputs, outputs], default_initializer=start)
        self.bias = self.create_parameter([members * outputs], is_bias=True)

    def forward(self, rows: paddle.Tensor) -> paddle.Tensor:
        """(members, videos, T, inputs) to (members, videos, T, outputs)."""
        members, inputs, outputs = self.weight.shape
        flat = paddle.matmul(rows.reshape([members, -1, inputs]), self.weight)
        flat = flat + self.bias.reshape([members, 1, outputs])
        return flat.reshape([members, rows.shape[1], -1, outputs])


class Block(nn.Layer):
    """A residual convolution without padding, so each end loses `dilation` snippets."""

    def __init__(self, members: int, hidden: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.taps = MemberLinear(members, 3 * hidden, hidden)
        self.mix = MemberLinear(members, hidden, hidden, gain=0.3)

    def forward(self, rows: paddle.Tensor) -> paddle.Tensor:
        reach = self.dilation
        middle = rows[:, :, reach:-reach]
        taps = paddle.concat([rows[:, :, : -2 * reach], middle, rows[:, :, 2 * reach :]], axis=3)
        return middle + self.mix(relu(self.taps(taps)))


class SetNetwork(nn.Layer):
    """Its reach is short on purpose: a member that saw a whole clip would name it everywhere."""

    def __init__(self, blueprint: WeakBlueprint) -> None:
        super().__init__()
        settings = blueprint.network
        self.members, self.hidden = members, hidden = settings.members, settings.hidden
        self.frames_per_snippet = blueprint.frames_per_snippet
        # Where a video has about one class, its scene names that class at every snippet. Members
        # that see only how snippets differ from their video's mean still find the action.
        self.centred_members = members // 2 if settings.sparse else 0
        # Background is the lack of evidence. With weights of its own it can learn the actions,
        # which stand out most, and leave the time between them to the classes.
        classes = len(blueprint.classes)
        self.background = SPARSE_LOG_ODDS + math.log(classes) if settings.sparse else 0.0
        self.reach = sum(settings.dilations) + POOLED_SNIPPETS // 2
        add_normalization(self, blueprint.width)
        start = nn.initializer.XavierUniform(fan_out=hidden)
        self.embedding = nn.Linear(blueprint.width, members * hidden, start, bias_attr=False)
        self.embedding_bias = self.create_parameter([members * hidden], is_bias=True)
        self.dropout = nn.Dropout(settings.dropout)
        self.blocks = nn.Sequential(*(Block(members, hidden, d) for d in settings.dilations))
        self.classifier = MemberLinear(members, hidden, classes, gain=0.05)

    def embed(self, features: paddle.Tensor, means: paddle.Tensor) -> paddle.Tensor:
        """(videos, frames, width) and their (videos, 1, width) to (members, videos, T, hidden)."""
        videos, channels = features.shape[0], self.members * self.hidden
        bias = self.embedding_bias
        if self.centred_members:  # the first ones; the layer is linear, so it can centre its output
            centred = paddle.arange(channels) < self.centred_members * self.hidden
            bias = bias - self.embedding(means) * centred.astype("float32")
        rows = relu(self.embedding(features) + bias)
        if self.frames_per_snippet > 1:  # pooled after the ReLU, it keeps how its frames vary
            rows = rows.reshape([videos, -1, self.frames_per_snippet, channels]).mean(axis=2)
        rows = self.dropout(rows).reshape([videos, -1, self.members, self.hidden])
        return rows.transpose([2, 0, 1, 3])

    def classify(self, embedded: paddle.Tensor) -> tuple[paddle.Tensor, paddle.Tensor]:
        """(members, videos, T, classes + 1) logits, background last, and the rows behind them."""
        rows = self.blocks(repeat_edges(embedded, self.reach))
        logits, margin = moving_mean(self.classifier(rows), POOLED_SNIPPETS), POOLED_SNIPPETS // 2
        background = paddle.full_like(logits[:, :, :, :1], self.background)
        return paddle.concat([logits, background], axis=3), rows[:, :, margin:-margin]

    def forward(self, features: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        """Video scores (C,), activations (T, C), changes (T,) and embeddings (T, hidden)."""
        video = features.unsqueeze(0)
        logits, rows = self.classify(self.embed(video, video.mean(axis=1, keepdim=True)))
        chances = softmax(logits[:, 0]).mean(axis=0)  # (T, C + 1)
        changes = (chances - repeat_edges(chances, 1)[:-2]).abs().sum(axis=1)
        return chances[:, :-1].max(axis=0), chances[:, :-1], changes, rows[-1, 0]
