"""Times as people type them: seconds, other units, clock times and timecode."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from pipeline.core.errors import UserError
from pipeline.formats.labels.core import number
from pipeline.segments.timeline import to_seconds

SECONDS, FRAMES = "seconds", "frames"
# In the order of preference among columns that give the same time.
_SPELLINGS = {
    SECONDS: "s|secs?|seconds?|秒",
    "milliseconds": "ms|msecs?|millis|milliseconds?|毫秒",
    "minutes": "mins?|minutes?|分钟",
    FRAMES: "f|fr|frames?|帧|帧号",
}
_SECONDS_IN = {SECONDS: 1, "milliseconds": 0.001, "minutes": 60}
_GROUPED = re.compile(r"0|[1-9]\d{0,2}([.,]\d{3})*")
UNITS = tuple(_SPELLINGS)
UNIT_PATTERN = "|".join(_SPELLINGS.values())


def unit_named(text: str) -> str | None:
    return next((unit for unit, own in _SPELLINGS.items() if re.fullmatch(own, text.lower())), None)


def has_decimal_commas(times: Iterable[str]) -> bool:
    """1,234 alone could be thousands or decimals; any other comma in the file settles it."""
    return any(re.search(r",(\d{1,2}|\d{4,})\D*$|^-?0,|:.*,", text) for text in times)


def has_thousands_marks(times: list[str], unit: str) -> bool:
    """Whether 61.200 means 61200, as it does among milliseconds or frames that are all whole."""
    filled = list(filter(None, times))
    if unit not in ("milliseconds", FRAMES) or not all(map(_GROUPED.fullmatch, filled)):
        return False
    # A program may write every frame as 50.000, but nobody marks actions at 50 milliseconds.
    return unit != FRAMES or not all(text.endswith((".000", ",000")) for text in filled)


def _with_decimal_point(plain: str, decimal_comma: bool, what: str) -> str:
    if (decimal_comma and "." not in plain) or re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", plain):
        return plain.replace(".", "").replace(",", ".")
    if re.fullmatch(r"\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})", plain):
        return plain.replace(",", "")
    if "," in plain or (decimal_comma and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", plain)):
        raise UserError(
            f"{what} is '{plain}', which may mean thousands or decimals; write it like 1234.5"
        )
    return plain


def _timecode(plain: str, fps: float, what: str) -> float:
    """HH:MM:SS:FF counts whole frames at the rounded rate: 30 a second for 29.97 fps."""
    hours, minutes, seconds, frame = map(int, re.split("[:;]", plain))
    counted, minutes = round(fps), 60 * hours + minutes
    if frame >= counted:
        raise UserError(
            f"{what} is '{plain}', but a second has only {counted} frames at {fps:g} fps; correct "
            "the rate, or write a fraction of a second after a point, as in 00:01:02.5"
        )
    frames = (60 * minutes + seconds) * counted + frame
    if ";" in plain and counted % 30 == 0:
        # Drop-frame timecode skips 2 numbers in 30 at each minute, except every tenth.
        frames -= counted // 15 * (minutes - minutes // 10)
    return to_seconds(frames, fps)


def parse_time(
    text: str, unit: str, decimal_comma: bool, fps: Callable[[], float], what: str
) -> float | None:
    """Seconds, or None for a blank. A unit in the cell counts before the column's `unit`."""
    if not text:
        return None
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").lower()
    plain = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", plain)  # thousands, as in 1 234
    if re.fullmatch(r"\d{1,3}([:;]\d{1,3}){3}", plain):
        return _timecode(plain, fps(), what)
    if spoken := re.fullmatch(
        r"(?:(\d+) ?h ?)?(\d+) ?(?:m|min|分) ?([\d.,]+) ?(?:s|sec|秒)", plain
    ):
        plain = ":".join(spoken.groups("0"))
    if ending := re.search(rf"(?<=\d)\s*({UNIT_PATTERN})$", plain):
        plain, unit = plain[: ending.start()], unit_named(ending[1]) or unit
    plain = _with_decimal_point(plain, decimal_comma, what)
    if re.fullmatch(r"(\d{1,9}:){1,2}\d{1,9}(\.\d*)?", plain):
        parts = reversed(plain.split(":"))
        return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 9)
    value = number(plain, what)
    if unit == FRAMES:
        return to_seconds(value, fps())
    return value if unit == SECONDS else round(value * _SECONDS_IN[unit], 9)
