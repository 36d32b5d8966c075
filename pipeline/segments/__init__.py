"""Time intervals, their decoders and their metrics. NumPy only."""

from pipeline.segments.core import Array, Arrays, Segments

__all__ = ["Array", "Arrays", "Segments"]
