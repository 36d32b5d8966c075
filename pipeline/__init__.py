"""Temporal action localization on PaddlePaddle."""
