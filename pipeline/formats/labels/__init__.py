"""Labels and their readers, with a module for each format."""

from pipeline.formats.labels.cleaning import cleaned, refuse_wrong_units
from pipeline.formats.labels.contest import write_labels
from pipeline.formats.labels.core import Labels, Video, make_video, number
from pipeline.formats.labels.finding import find_labels
from pipeline.formats.labels.reading import read_labels
from pipeline.formats.names import clean_text, video_name

__all__ = [
    "Labels",
    "Video",
    "clean_text",
    "cleaned",
    "find_labels",
    "make_video",
    "number",
    "read_labels",
    "refuse_wrong_units",
    "video_name",
    "write_labels",
]
