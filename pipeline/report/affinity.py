"""The weakly-supervised model's two pictures: activation over time, and a t-SNE of snippets."""

import numpy as np

from pipeline.formats import files
from pipeline.report.charts import Chart, chart, colour
from pipeline.report.outcome import Outcome
from pipeline.segments.timeline import to_seconds

CHANGE, BACKGROUND = "change between snippets (scaled)", "no action"


def affinity_charts(run: Outcome) -> list[Chart]:
    from sklearn.manifold import TSNE

    blueprint = run.card.blueprint
    arrays, header = files.load_arrays(run.paths.validation.pictures, "candidates")
    colours = {
        name: colour(i)
        for i, name in enumerate(sorted({*blueprint.classes, *run.labels.classes, ""}))
    }
    colours |= {CHANGE: "#c4c4c4", BACKGROUND: "#c4c4c4"}
    charts, snippets, names = [], [], []
    for position, name in enumerate(header["videos"]):
        video = run.labels.videos[name]
        activations, changes, shown, embedded = (
            arrays[f"{position}/{key}"] for key in ("activations", "changes", "shown", "embedded")
        )
        times_s = to_seconds(
            (np.arange(len(changes)) + 0.5) * blueprint.step_frames(video.timeline.frames),
            video.timeline.fps,
        )
        # The first change is measured from zero, and would dwarf the others.
        lines = {CHANGE: (times_s[1:], changes[1:] / changes[1:].max(initial=1e-9))}
        lines |= {
            c: (times_s, activations[:, i])
            for i, c in enumerate(blueprint.classes)
            if c in video.classes
        }
        spans = list(
            zip(video.actions.starts, video.actions.ends, video.actions.labels, strict=True)
        )
        if len(times_s) > 1:
            charts.append(
                chart(
                    f"Activation over the true actions: {name}",
                    "seconds",
                    lines,
                    colours,
                    spans=spans,
                )
            )
        snippets.append(embedded)
        names += [
            next((label for start, end, label in spans if start <= at < end), BACKGROUND)
            for at in times_s[shown]
        ]
    if len(names) > 4:
        tsne = TSNE(
            perplexity=min(30, len(names) // 3), metric="cosine", max_iter=500, random_state=0
        )
        places = tsne.fit_transform(np.concatenate(snippets))
        groups = {name: tuple(places[np.array(names) == name].T) for name in sorted(set(names))}
        charts.append(
            chart("t-SNE of these videos' snippets, by true class", "", groups, colours, dots=True)
        )
    return charts
