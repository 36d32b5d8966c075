"""The snippet-affinity network. It takes one whole video, (frames, width), at a time."""

from typing import NamedTuple

import paddle
from paddle import nn
from paddle.nn.functional import relu, sigmoid, softmax

from pipeline.core import runtime
from pipeline.localizing.task import add_normalization
from pipeline.weak.card import WeakBlueprint
from pipeline.weak.settings import WeakNetwork

BASE_VOTE = 0.6


def lengths(rows: paddle.Tensor) -> paddle.Tensor:
    # The inner constant keeps the gradient finite on a row that ReLU and dropout left at zero.
    return ((rows * rows).sum(axis=-1, keepdim=True) + 1e-18).sqrt() + 1e-9


def attend(queries: paddle.Tensor, rows: paddle.Tensor) -> paddle.Tensor:
    return paddle.matmul(softmax(paddle.matmul(queries, rows, transpose_y=True)), rows)


class Branch(NamedTuple):
    snippets: paddle.Tensor  # (T, C + 1) logits, background last
    attention: paddle.Tensor  # (T, 1)
    agnostic: paddle.Tensor  # (C + 1,) video logits, pooled by the attention
    instance: paddle.Tensor  # (C + 1,) video logits, each pooled by its own class's scores


class Head(nn.Layer):
    def __init__(self, hidden: int, classes: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.prototypes = self.create_parameter(
            [classes + 1, hidden], default_initializer=nn.initializer.XavierUniform()
        )
        opposite = nn.initializer.Assign(-self.prototypes.numpy()[-1:])
        self.foreground = self.create_parameter([1, hidden], default_initializer=opposite)

    def forward(self, rows: paddle.Tensor) -> Branch:
        directions = paddle.concat([self.prototypes, self.foreground])  # (C + 2, hidden)
        directions = self.scale * directions / lengths(directions)
        logits = paddle.matmul(rows, directions, transpose_y=True) / lengths(rows)  # (T, C + 2)
        weights = sigmoid(logits)
        pooled = paddle.matmul(weights / (weights.sum(axis=0) + 1e-5), rows, transpose_x=True)
        pooled = pooled / lengths(pooled)  # (C + 2, hidden)
        agnostic = (pooled[-1:] * directions[:-1]).sum(axis=1)
        instance = (pooled[:-1] * directions[:-1]).sum(axis=1)
        return Branch(logits[:, :-1], weights[:, -1:], agnostic, instance)


def differences(embedded: paddle.Tensor, distance: str) -> paddle.Tensor:
    """(T,) how far each snippet is from the one before; the first is measured from zero."""
    rows = embedded.detach()
    before = paddle.concat([paddle.zeros_like(rows[:1]), rows])[:-1]
    if distance == "cosine":
        return 1 - (rows * before).sum(axis=1) / (lengths(rows) * lengths(before)).flatten()
    return (
        (rows - before).abs().sum(axis=1) if distance == "l1" else lengths(rows - before).flatten()
    )


def foreground_mask(changes: paddle.Tensor, share: float) -> paddle.Tensor:
    """(T,) 1 at both ends of the floor(share * T) - 1 largest changes, and of at least one."""
    ranks = paddle.argsort(paddle.argsort(-changes)).astype("float32")
    count = (paddle.floor(share * paddle.ones_like(ranks).sum() + 1e-3) - 1).clip(min=1)
    chosen = (ranks < count).astype("float32")
    return paddle.maximum(chosen, paddle.roll(chosen, -1))


def remoteness(changes: paddle.Tensor) -> paddle.Tensor:
    """(T, T) how far apart snippets are: in time, and more so across a large change."""
    steps = paddle.concat([paddle.zeros([1]), changes[1:]])  # the first is measured from zero
    places = paddle.cumsum(0.5 + (steps / (steps.mean() + 1e-9)) ** 2)
    return (places.unsqueeze(1) - places.unsqueeze(0)).abs()


class ChannelAttention(nn.Layer):
    def __init__(self, hidden: int) -> None:
        super().__init__()

        def linear(inputs: int, outputs: int) -> nn.Linear:
            start = nn.initializer.Uniform(-(inputs**-0.5), inputs**-0.5)
            return nn.Linear(inputs, outputs, start, bias_attr=False)

        self.down, self.up = linear(hidden, hidden // 4), linear(hidden // 4, hidden)

    def forward(self, rows: paddle.Tensor, members: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        """The places of the `members` (T,) of a set, and their logits over channels.

        Both end in a spare entry, at place T, since Paddle 2 cannot multiply an empty set.
        """
        places = paddle.nonzero(paddle.concat([members, paddle.ones([1])])).flatten()
        own = paddle.gather(rows, places % paddle.shape(rows)[0].astype("int64"))
        return places, self.logits(own)

    def logits(self, rows: paddle.Tensor) -> paddle.Tensor:
        return self.up(relu(self.down(rows)))


class IntraVideo(nn.Layer):
    """Every snippet attends to the foreground and to the background, and mixes the two."""

    def __init__(self, settings: WeakNetwork) -> None:
        super().__init__()
        self.variant, sigma = settings.intra, settings.foreground_weight
        self.shares = (1.0, 1.0) if self.variant == "sum" else (sigma, 1 - sigma)
        self.has_channels = self.variant in ("local", "mix", "sum")
        if self.has_channels:
            self.foreground = ChannelAttention(settings.hidden)
            self.background = ChannelAttention(settings.hidden)

    def refined(self, rows: paddle.Tensor, mask: paddle.Tensor) -> paddle.Tensor:
        """Each row after the channel attention of the set that it belongs to."""
        if not self.has_channels:
            return rows
        if runtime.on_gpu():  # counting a set's rows would make the host wait, so all rows run
            logits = [side.logits(rows) for side in (self.foreground, self.background)]
            own = mask.unsqueeze(1)
            return rows + rows * softmax(own * logits[0] + (1 - own) * logits[1])
        fore, back = self.foreground(rows, mask), self.background(rows, 1 - mask)
        in_time = paddle.argsort(paddle.concat([fore[0], back[0]]))[:-2]
        return rows + rows * softmax(paddle.gather(paddle.concat([fore[1], back[1]]), in_time))

    def forward(
        self, rows: paddle.Tensor, mask: paddle.Tensor, changes: paddle.Tensor
    ) -> paddle.Tensor:
        if self.variant == "self":
            return attend(rows, rows)
        refined = self.refined(rows, mask)
        scores = paddle.matmul(rows, refined, transpose_y=True).astype("float32")  # (T, T)
        if self.variant == "local":  # one attention, in which the shares are priors
            priors = paddle.log(self.shares[0] * mask + self.shares[1] * (1 - mask) + 1e-30)
            return paddle.matmul(softmax(scores + priors - remoteness(changes)), refined)
        others = 1 - mask + mask.min()  # an empty background falls back on the foreground
        fore, back = softmax(scores + (mask - 1) * 1e30), softmax(scores + (others - 1) * 1e30)
        return paddle.matmul(self.shares[0] * fore + self.shares[1] * back, refined)


class Memory(nn.Layer):
    """The most typical snippets of each class, from all training videos. No gradient reaches it."""

    features: paddle.Tensor  # (classes, slots, hidden)
    scores: paddle.Tensor  # (classes, slots), best first

    def __init__(self, classes: int, settings: WeakNetwork) -> None:
        super().__init__()
        self.slots = settings.memory_slots
        self.hidden = settings.hidden
        self.ranked = settings.memory_update == "ranked"
        self.register_buffer("features", paddle.zeros([classes, self.slots, self.hidden]))
        self.register_buffer("scores", paddle.zeros([classes, self.slots]))

    def read(self, classes: paddle.Tensor) -> paddle.Tensor:
        return paddle.gather(self.features, classes).reshape([-1, self.hidden])

    @paddle.no_grad()  # type: ignore[untyped-decorator]
    def update(
        self,
        classes: paddle.Tensor,
        rows: paddle.Tensor,
        logits: paddle.Tensor,
        mask: paddle.Tensor,
        momentum: float,
    ) -> None:
        count, stored = classes.shape[0], self.read(classes)  # (count * slots, hidden)
        chances = paddle.gather(softmax(logits), classes, axis=1).t()  # (count, T)
        offered = chances * mask + (mask - 1)
        held = paddle.gather(self.scores, classes) * float(self.ranked)
        scores, places = paddle.topk(paddle.concat([held, offered], axis=1), self.slots)
        # Places below `slots` are the class's own entries; the others are the video's rows.
        own = paddle.arange(count).unsqueeze(1) * self.slots
        places = paddle.where(places < self.slots, places + own, places + (count - 1) * self.slots)
        best = paddle.gather(paddle.concat([stored, rows.astype("float32")]), places.flatten())
        blended = (momentum * stored + (1 - momentum) * best).reshape([count, self.slots, -1])
        self.features = paddle.scatter(self.features, classes, blended)
        self.scores = paddle.scatter(self.scores, classes, scores)


class AffinityNetwork(nn.Layer):
    def __init__(self, blueprint: WeakBlueprint) -> None:
        super().__init__()
        self.settings = settings = blueprint.network
        self.frames_per_snippet = blueprint.frames_per_snippet
        add_normalization(self, blueprint.width)
        self.embedding = nn.Linear(blueprint.width, settings.hidden, nn.initializer.XavierUniform())
        self.dropout = nn.Dropout(settings.dropout)
        self.head = Head(settings.hidden, len(blueprint.classes), settings.scale)
        self.intra = None if settings.modules == "base" else IntraVideo(settings)
        self.memory = (
            Memory(len(blueprint.classes), settings) if settings.modules == "inter" else None
        )

    def _sized(self, rows: paddle.Tensor) -> paddle.Tensor:
        # Attention multiplies rows as they are, so without this all of them attend to the longest.
        length = self.settings.row_length
        return rows * (length / lengths(rows)) if length else rows

    def embed(self, features: paddle.Tensor) -> tuple[paddle.Tensor, paddle.Tensor, paddle.Tensor]:
        """(T * frames a snippet, width) to (T, hidden) rows, their foreground and their changes."""
        rows, settings = relu(self.embedding(features)).astype("float32"), self.settings
        if self.frames_per_snippet > 1:  # pooled after the ReLU, it keeps how its frames vary
            rows = rows.reshape([-1, self.frames_per_snippet, settings.hidden]).mean(axis=1)
        embedded = self._sized(self.dropout(rows))
        # The released code measures changes after dropout, which would blur the boundaries.
        measured = self._sized(rows.detach()) if settings.intra == "local" else embedded
        changes = differences(measured, settings.distance)
        return embedded, foreground_mask(changes, settings.foreground_share), changes

    def forward(self, features: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        """Video scores (C,), activations (T, C), changes (T,) and embeddings (T, hidden)."""
        embedded, mask, changes = self.embed(features)
        branches = [self.head(embedded)]
        if self.intra is not None and self.settings.test_branches != "base":
            mixed = self.intra(embedded, mask, changes)
            branches.append(self.head(mixed))
            if self.memory is not None and self.settings.test_branches == "all":
                # A test video's classes are unknown, so it reads them all.
                memory = self.memory.features.reshape([-1, self.settings.hidden])
                branches.append(self.head(attend(mixed, memory)))
        others = len(branches) - 1
        votes = [1.0]
        if others:
            votes = [BASE_VOTE] + [(1 - BASE_VOTE) / others] * others
        video = paddle.add_n([votes[i] * softmax(branches[i].agnostic) for i in range(len(votes))])
        snippets = paddle.add_n(
            [votes[i] * softmax(branches[i].snippets) for i in range(len(votes))]
        )
        return video[:-1], (branches[0].attention * snippets)[:, :-1], changes, embedded
