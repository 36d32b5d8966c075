"""How files and videos are named."""

import re
import unicodedata

VIDEO_SUFFIXES = (
    ".mp4",
    ".avi",
    ".mkv",
    ".mov",
    ".webm",
    ".m4v",
    ".mpg",
    ".mpeg",
    ".flv",
    ".wmv",
    ".mts",
    ".m2ts",
    ".ts",
    ".3gp",
    ".mxf",
)
FEATURE_SUFFIXES = (".pkl", ".pickle", ".npy", ".npz", ".csv")
THUMOS_NAMES = "videoname.npy"
_SUFFIXES = re.compile(
    f"({'|'.join(map(re.escape, VIDEO_SUFFIXES + FEATURE_SUFFIXES))})+$", re.IGNORECASE
)


def clean_text(text: object) -> str:
    """One spelling for text that looks the same: macOS and Windows compose accents differently."""
    return unicodedata.normalize("NFC", str(text)).strip()


def video_name(url: object) -> str:
    """A video's id: its file name without folders or known extensions. Other dots stay."""
    return _SUFFIXES.sub("", re.split(r"[/\\]", clean_text(url))[-1])


def class_key(label: str) -> str:
    """The same for spellings that differ only in case, spacing, letter width or a full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".。")
