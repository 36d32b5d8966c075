"""The weakly-supervised model's two pictures: activation over time, and a t-SNE of snippets."""

import numpy as np

from pipeline.formats import files
from pipeline.report.charts import Chart, chart
from pipeline.report.outcome import Outcome
from pipeline.segments.timeline import to_seconds

CHANGE = "change between snippets (scaled)"
BETWEEN = "outside every labelled action"
UNTIMED = "from a video whose labels have no times"
TSNE_NOTE = (
    "Each dot is a snippet, placed near those that look alike to the model; the axes mean nothing. "
    "Grey is not a class: those snippets lie outside the labelled actions. Classes that form "
    "islands of their own are easy to tell apart."
)


def affinity_charts(run: Outcome, class_colours: dict[str, str]) -> list[Chart]:
    from sklearn.manifold import TSNE

    blueprint = run.card.blueprint
    arrays, header = files.load_arrays(run.paths.validation.pictures, "candidates")
    colours = {**class_colours, CHANGE: "#b4bbc3", BETWEEN: "#c9ced4", UNTIMED: "#6b747e"}
    charts, snippets, names = [], [], []
    for position, name in enumerate(header["videos"]):
        video = run.labels.videos[name]
        activations, changes, shown, embedded = (
            arrays[f"{position}/{key}"] for key in ("activations", "changes", "shown", "embedded")
        )
        step = blueprint.step_frames(video.timeline.frames)
        times_s = to_seconds((np.arange(len(changes)) + 0.5) * step, video.timeline.fps)
        # The first change is measured from zero, and would dwarf the others.
        lines = {CHANGE: (times_s[1:], changes[1:] / changes[1:].max(initial=1e-9))}
        for label, activation in zip(blueprint.classes, activations.T, strict=True):
            if label in video.classes:
                lines[label] = times_s, activation
        spans = list(zip(*video.actions.bounds.T, video.actions.labels, strict=True))
        if len(times_s) > 1:
            title = f"Activation over the true actions: {name}"
            charts.append(chart(title, "", "seconds", lines, colours, spans=spans))
        snippets.append(embedded)
        outside = UNTIMED if video.tags and not spans else BETWEEN
        names += [
            next((label for start, end, label in spans if start <= at < end), outside)
            for at in times_s[shown]
        ]
    if len(names) > 4:
        tsne = TSNE(
            perplexity=min(30, len(names) // 3), metric="cosine", max_iter=500, random_state=0
        )
        places = tsne.fit_transform(np.concatenate(snippets))
        greys_first = sorted(set(names), key=lambda name: (name in class_colours, name))
        groups = {name: tuple(places[np.array(names) == name].T) for name in greys_first}
        title = "t-SNE of these videos' snippets, by true class"
        charts.append(chart(title, TSNE_NOTE, "", groups, colours, dots=True))
    return charts
