"""Labels and their readers, with a module for each format."""

from pipeline.formats.labels.cleaning import cleaned, instant_classes, refuse_wrong_units
from pipeline.formats.labels.contest import write_labels
from pipeline.formats.labels.context import Footage
from pipeline.formats.labels.core import IGNORE, Labels, Video, make_video, number
from pipeline.formats.labels.finding import find_labels, read_labels
from pipeline.formats.labels.subsets import for_training
from pipeline.formats.names import clean_text, video_name

__all__ = [
    "IGNORE",
    "Footage",
    "Labels",
    "Video",
    "clean_text",
    "cleaned",
    "find_labels",
    "for_training",
    "instant_classes",
    "make_video",
    "number",
    "read_labels",
    "refuse_wrong_units",
    "video_name",
    "write_labels",
]
