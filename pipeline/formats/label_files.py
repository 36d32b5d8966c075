"""The former home of `read_labels`."""

from pipeline.formats.labels import read_labels

__all__ = ["read_labels"]
