"""Tone-map HDR video (ITU-R BT.2100) to ordinary RGB, by one fixed curve for every frame."""

import functools

import numpy as np

from pipeline.segments import Array

TRANSFERS = PQ, HLG = 16, 18  # FFmpeg's numbers
WHITE_NITS = 203  # a sheet of paper, in BT.2408
HLG_PEAK_NITS, HLG_GAMMA = 1000, 1.2
KNEE = 0.6  # of white; brighter light is squeezed into what is left
DISPLAY_GAMMA = 2.4
LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@functools.cache
def _light_table(transfer: int) -> Array:
    """For each 16-bit value: nits for PQ, or the scene's light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    return light.astype(np.float32)


def tone_mapped(picture: Array, transfer: int) -> Array:
    """(H, W, 3) 16-bit BT.2020 signal, to (H, W, 3) bytes of BT.709."""
    nits = _light_table(transfer)[picture]
    if transfer == HLG:
        nits *= HLG_PEAK_NITS * (nits @ LUMINANCE)[..., None] ** (HLG_GAMMA - 1)
    light = np.maximum(nits @ BT2020_TO_BT709.T / WHITE_NITS, 0)
    # All three channels shrink by the brightest one's factor, which keeps the hue.
    brightest = np.maximum(light.max(axis=-1, keepdims=True), KNEE)
    excess = (brightest - KNEE) / (1 - KNEE)
    light *= (KNEE + (1 - KNEE) * excess / (1 + excess)) / brightest
    return np.rint(255 * light ** (1 / DISPLAY_GAMMA)).astype(np.uint8)
