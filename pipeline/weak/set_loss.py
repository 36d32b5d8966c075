"""What a video's set of classes says of its snippets: each is one of them, and each occurs."""

import numpy as np
import paddle
from paddle.nn.functional import log_softmax

from pipeline.segments import Array
from pipeline.weak.set_network import moving_mean, repeat_edges

BACKGROUND_SHARE = 0.5  # of a video that lists any class
BACKGROUND_BONUS = 1.2  # so that snippets which fit every class alike go to none
PRESENCE_SNIPPETS = 5
LEAST_LIKELIHOOD = 1e-3


def lifts(listed: Array, lengths: Array) -> Array:
    """(videos, C + 1) how much commoner each class is in each video than in all; background last.

    `listed` is (videos, C), 1 where a video has the class. Its classes share its time evenly.
    """
    counts = listed.sum(axis=1, keepdims=True)
    shares = (1 - BACKGROUND_SHARE) * listed / np.maximum(counts, 1)
    shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    ratios = shares / np.maximum(np.average(shares, axis=0, weights=lengths), 1e-9)
    ratios[:, -1] *= BACKGROUND_BONUS
    return ratios.astype(np.float32)


def set_loss(
    logits: paddle.Tensor,
    snippet_weights: paddle.Tensor,
    video_lifts: paddle.Tensor,
    class_weights: paddle.Tensor,
) -> paddle.Tensor:
    """The members' mean loss.

    `logits` are (members, videos, T, C + 1), `snippet_weights` (videos, T, 1) with 0 in padding,
    and the others (videos, 1, C + 1), with `class_weights` 0 for what a video does not list.
    """
    log_chances = log_softmax(logits)
    # By Bayes' rule, this is how much likelier the video's set is for having this snippet. Without
    # the lifts, a common class would take the snippets of every rare one that it comes with.
    likelihoods = (log_chances.exp() * video_lifts).sum(axis=3, keepdim=True) + LEAST_LIKELIHOOD
    explained = (likelihoods.log() * snippet_weights).sum()

    windows = moving_mean(repeat_edges(log_chances, PRESENCE_SNIPPETS // 2), PRESENCE_SNIPPETS)
    padding = (snippet_weights == 0).astype("float32")
    # The gradient of paddle.amax would take longer on a CPU than all the rest of the step.
    best = paddle.argmax(windows.detach() - 1e4 * padding, axis=2, keepdim=True)
    is_best = (paddle.arange(logits.shape[2]).unsqueeze(1) == best).astype("float32")
    present = (windows * (is_best * class_weights)).sum()
    return -(explained + present) / logits.shape[0]
