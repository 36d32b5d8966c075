"""Write {video: [(first frame, end frame, class)]} as each tool or habit does, at 25 fps."""

import csv
import datetime
import json
from functools import partial
from xml.sax.saxutils import escape

import openpyxl

FPS = 25
FRAMES = 5000  # of every video


def table(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def flat(videos):
    return [(f"{name}.mp4", *row) for name, rows in videos.items() for row in rows]


def timecode(frame):
    return f"00:{frame // 1500:02}:{frame // FPS % 60:02}:{frame % FPS:02}"


def columns(header, times, folder, videos):
    rows = [(name, *times(start, end), label) for name, start, end, label in flat(videos)]
    table(folder / "labels.csv", [header.split(","), *rows])


def in_unit(header, convert):
    return partial(columns, header, lambda start, end: (convert(start), convert(end)))


def sheet_a_video(folder, videos):
    for name, rows in videos.items():
        lines = [(start / FPS, end / FPS, label) for start, end, label in rows]
        table(folder / f"{name}_strokes.csv", [("Start", "End", "Label"), *lines])


def workbook(folder, videos):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this workbook"])
    for name, rows in videos.items():
        sheet = book.create_sheet(name)
        for line in (["Strokes"], [], ["From", "To", "Stroke"]):
            sheet.append(line)
        for start, end, label in rows:
            sheet.append([datetime.timedelta(seconds=start / FPS), end / FPS, label])
    book.save(folder / "season.xlsx")


def classes_by_frame(rows):
    classes = ["background"] * FRAMES
    for start, end, label in rows:
        classes[start:end] = [label] * (end - start)
    return classes


def class_a_frame(folder, videos):
    for name, rows in videos.items():
        (folder / f"{name}.txt").write_text("\n".join(classes_by_frame(rows)) + "\n", "utf-8")


def row_a_frame(folder, videos):
    lines = [
        (name, at, label) for name, start, end, label in flat(videos) for at in range(start, end)
    ]
    table(folder / "labels.csv", [("video", "frame", "label"), *lines])


def boris_aggregated(folder, videos):
    header = "Observation id,Media file,Subject,Behavior,Behavior type,Start (s),Stop (s)"
    rows = [
        (f"of {name}", f"C:\\clips\\{name}", "", label, "STATE", start / FPS, end / FPS)
        for name, start, end, label in flat(videos)
    ]
    table(folder / "events.tsv", [header.split(","), *rows], "\t")


def boris_playlist(folder, videos):
    """One observation that plays all the videos, with its clock 7 s ahead."""
    header = "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavior type,Time"
    source = "player #1:" + ";".join(f"clips/{name}.mp4" for name in videos) + "|player #2:top.mp4"
    lengths = ";".join(f"{FRAMES / FPS:.3f}" for _ in videos) + "|9.000"
    rows = [
        ("all", source, 7, lengths, label, kind, f"{7 + (at * FRAMES + frame) / FPS:.3f}")
        for at, own in enumerate(videos.values())
        for start, end, label in own
        for kind, frame in (("START", start), ("STOP", end))
    ]
    table(folder / "all.csv", [header.split(","), *rows])


def boris_7_tabular(folder, videos):
    for number, (name, own) in enumerate(videos.items()):
        rows = [["Observation id", number], [], ["Player #1", f"/clips/{name}.mp4"], []]
        rows += [
            ["Time offset (s)", 0],
            ["Time", "Media file path", "Subject", "Behavior", "Status"],
        ]
        for start, end, label in own:
            for frame, status in ((start, "START"), (end, "STOP")):
                rows.append([frame / FPS, f"/clips/{name}.mp4", "Ann", label, status])
        table(folder / f"observation {number}.csv", rows)


def elan(folder, videos):
    for number, (name, rows) in enumerate(videos.items()):
        slots = "".join(
            f'<TIME_SLOT TIME_SLOT_ID="ts{frame}" TIME_VALUE="{frame * 40 - 40}"/>'
            for row in rows
            for frame in row[:2]
        )
        annotations = "".join(
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{start}" TIME_SLOT_REF1="ts{start}"'
            f' TIME_SLOT_REF2="ts{end}"><ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for start, end, label in rows
        )
        (folder / f"session{number}.eaf").write_text(
            '<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///sound.wav" '
            'MIME_TYPE="audio/x-wav"/><MEDIA_DESCRIPTOR MIME_TYPE="video/mp4" TIME_ORIGIN="40" '
            f'MEDIA_URL="file:///C:/{name.replace(" ", "%20")}.mp4"/></HEADER><TIME_ORDER>{slots}'
            f'</TIME_ORDER><TIER TIER_ID="strokes">{annotations}</TIER></ANNOTATION_DOCUMENT>',
            "utf-8",
        )


def label_studio_tasks(videos):
    for name, rows in videos.items():
        values = [
            {"ranges": [{"start": start + 1, "end": end}], "timelinelabels": [label]}
            for start, end, label in rows
        ]
        yield f"/data/upload/3/0a1b2c3d-{name.replace(' ', '_')}.mp4", values


def label_studio(folder, videos):
    tasks = [{"data": {"video": "/data/upload/3/00000000-untouched.mp4"}, "annotations": []}]
    for url, values in label_studio_tasks(videos):
        done = {"result": [{"type": "timelinelabels", "value": value} for value in values]}
        skipped = {"result": [], "was_cancelled": True}
        tasks.append({"data": {"video": url}, "annotations": [done, skipped]})
    (folder / "project-3.json").write_text(json.dumps(tasks))


def label_studio_min(folder, videos):
    tasks = [
        {"video": url, "annotation_id": 1, "strokes": values}
        for url, values in label_studio_tasks(videos)
    ]
    (folder / "project-3.json").write_text(json.dumps(tasks))


def label_studio_csv(folder, videos):
    rows = [(1, 1, 9.5, url, json.dumps(values)) for url, values in label_studio_tasks(videos)]
    header = ("annotation_id", "annotator", "lead_time", "video", "videoLabels")
    table(folder / "project-3.csv", [header, *rows])


def via_segments(folder, videos):
    header = (
        "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata"
    )
    rows = [
        ("1_x", json.dumps([name]), start / FPS, end / FPS, json.dumps({"Stroke": label}))
        for name, start, end, label in flat(videos)
    ]
    table(folder / "via.csv", [["# Exported using VGG Image Annotator"], header.split(","), *rows])


def via_attributes(videos):
    """The attributes, and each class's option id."""
    ids = {row[-1]: str(at) for at, row in enumerate(flat(videos))}
    options = {key: label for label, key in ids.items()}
    return {"1": {"aname": "TEMPORAL-SEGMENTS"}, "2": {"aname": "Shot", "options": options}}, ids


def via_full(folder, videos):
    attributes, ids = via_attributes(videos)
    rows = [
        (
            "1_x",
            json.dumps([name]),
            0,
            [start / FPS, end / FPS],
            [],
            json.dumps({"1": "_DEFAULT", "2": ids[label]}),
        )
        for name, start, end, label in flat(videos)
    ]
    path = folder / "via.csv"
    table(path, [*rows, ("1_y", rows[0][1], 0, [1.0], [2, 5, 5, 9, 9], "{}")])
    header = "metadata_id,file_list,flags,temporal_coordinates,spatial_coordinates,metadata"
    comments = f"# ATTRIBUTE = {json.dumps(attributes)}\n# CSV_HEADER = {header}\n"
    path.write_text(comments + path.read_text("utf-8"), "utf-8")


def via_project(folder, videos):
    attributes, ids = via_attributes(videos)
    project = {
        "attribute": attributes,
        "file": {name: {"fname": name} for name, *_ in flat(videos)},
        "view": {name: {"fid_list": [name]} for name, *_ in flat(videos)},
        "metadata": {
            str(at): {"vid": name, "z": [start / FPS, end / FPS], "xy": [], "av": {"2": ids[label]}}
            for at, (name, start, end, label) in enumerate(flat(videos))
        },
    }
    (folder / "via_project.json").write_text(json.dumps(project))


def contest(folder, videos):
    def action(start, end, label):
        return {"label_names": [label], "start_id": start / FPS, "end_id": end / FPS}

    entries = [
        {"url": name, "actions": [action(*row) for row in rows]} for name, rows in videos.items()
    ]
    (folder / "labels.json").write_text(json.dumps({"fps": FPS, "gts": entries}))


def activitynet(folder, videos):
    database = {
        f"v_{name}": {
            "annotations": [{"segment": [a / FPS, b / FPS], "label": c} for a, b, c in rows]
        }
        for name, rows in videos.items()
    }
    (folder / "gt.json").write_text(json.dumps({"database": database}))


WRITERS = {
    "seconds": in_unit("Recording,Onset,Offset,Shot type", lambda frame: frame / FPS),
    "frames": in_unit("video,startFrame,frame_end,label", int),
    "milliseconds": in_unit("video,start_ms,End (msec),label", lambda frame: f"{frame * 40:,}"),
    "timecode": in_unit("Video,In,Out,Label", timecode),
    "duration": partial(columns, "file,time,duration,move", lambda a, b: (a / FPS, (b - a) / FPS)),
} | {
    write.__name__: write
    for write in (
        *(sheet_a_video, workbook, class_a_frame, row_a_frame, elan, contest, activitynet),
        *(boris_aggregated, boris_playlist, boris_7_tabular),
        *(label_studio, label_studio_min, label_studio_csv),
        *(via_segments, via_full, via_project),
    )
}
