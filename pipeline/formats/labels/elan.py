"""ELAN's .eaf files: tiers of annotations between time slots, in milliseconds."""

import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree import ElementTree

from pipeline.core.errors import UserError
from pipeline.formats.files import read_bytes
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video, number
from pipeline.formats.names import clean_text


def _value(annotation: ElementTree.Element) -> str:
    return clean_text(annotation.findtext("ANNOTATION_VALUE") or "")


def _media(document: ElementTree.Element, reading: Reading) -> tuple[str, float]:
    """The video, and the millisecond of it at which ELAN's clock starts."""
    linked = []
    for media in document.iter("MEDIA_DESCRIPTOR"):
        url = unquote(media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL", ""))
        origin = number(media.get("TIME_ORIGIN", 0), f"{reading.path}: the TIME_ORIGIN")
        is_sound = media.get("MIME_TYPE", "").startswith("audio")
        linked.append((reading.footage.find(url) is None, is_sound, url, origin))
    if not linked:
        return reading.implied_video(), 0
    is_absent, is_sound, url, origin = min(linked, key=lambda media: media[:2])
    if is_sound or (is_absent and reading.footage.find(reading.path.stem)):
        return reading.implied_video(), origin
    return url, origin


def read(reading: Reading) -> Iterator[Video]:
    path = reading.path
    try:
        document = ElementTree.fromstring(read_bytes(path))
    except ElementTree.ParseError as error:
        raise UserError(f"{path}: not valid XML ({error}); save it again from ELAN") from error
    video, origin = _media(document, reading)
    slots = {
        slot.get("TIME_SLOT_ID"): (number(value, f"{path}: a time slot") + origin) / 1000
        for slot in document.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE")) is not None
    }
    # An annotation may be left empty, and be named on a tier that depends on it.
    dependents = reversed(list(document.iter("REF_ANNOTATION")))
    named_below = {own.get("ANNOTATION_REF"): _value(own) for own in dependents if _value(own)}
    rows = []
    for tier in document.iter("TIER"):
        name = clean_text(tier.get("TIER_ID", ""))
        if re.fullmatch(r"(?i)comments?|notes?|remarks?|备注", name):
            reading.remark(f"the tier '{name}' is not used")
            continue
        for annotation in tier.findall(".//ALIGNABLE_ANNOTATION"):
            key = annotation.get("ANNOTATION_ID")
            start, end = (slots.get(annotation.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
            if tier.get("PARENT_REF") and (start is None or end is None):
                reading.labels.notes["subdivisions skipped for lack of times of their own"] += 1
                continue
            label = _value(annotation) or named_below.get(key) or name
            rows.append(Row(start, end, label, f"{path}: tier '{name}', annotation {key}"))
            reading.remark(f"the ELAN tier '{name}' gives actions, in milliseconds")
    yield reading.video(video, rows)
