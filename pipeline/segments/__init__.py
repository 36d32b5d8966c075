"""Time intervals, their decoders and their metrics. NumPy only."""

from pipeline.segments.core import Array, Segments

__all__ = ["Array", "Segments"]
