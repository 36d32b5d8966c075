"""What each `tal` command does. Heavy modules are imported only by the command that needs them."""

import json
from argparse import Namespace
from pathlib import Path

from pipeline import api
from pipeline.config import Settings
from pipeline.console import progress, say
from pipeline.errors import MOST_SHOWN, UserError, attempt, raise_all
from pipeline.formats import folders
from pipeline.formats.submission import write_classes, write_submission
from pipeline.prediction import OUTPUT_SUFFIXES, check_output, list_inputs, write_results
from pipeline.prefetch import in_parallel
from pipeline.recipes import load_settings
from pipeline.run_folder import STAGES


def changes(arguments: Namespace) -> dict[str, str]:
    if loose := [text for text in arguments.set if "=" not in text]:
        raise UserError(f"--set {loose[0]}: expected KEY=VALUE, as in seed=1")
    return dict(text.split("=", 1) for text in arguments.set)


def run_folder(arguments: Namespace) -> Path:
    """By default each recipe has a folder of its own, so that none inherits another's settings."""
    recipe, usual = Path(arguments.config or "default").stem, arguments.usual_run
    if arguments.run or recipe == "default":
        return arguments.run or usual
    return usual.with_name(recipe if usual.name == "default" else f"{usual.name}-{recipe}")


def stages(arguments: Namespace) -> None:
    names = STAGES if arguments.command == "run" else [arguments.command]
    api.run_stages(
        names, arguments.data, run_folder(arguments), arguments.config, changes(arguments)
    )


def demo(arguments: Namespace) -> None:
    from pipeline.demo import generate

    held_out = generate(arguments.data, train=70, test=20)
    result = api.run(
        arguments.data, run_folder(arguments), arguments.config or "default", changes(arguments)
    )
    say(
        "\nOn held-out generated matches (not a leaderboard "
        f"score):\n{api.evaluate(held_out, result.submission)}"
    )


def evaluate(arguments: Namespace) -> None:
    scores = api.evaluate(
        arguments.labels,
        arguments.submission,
        arguments.max_proposals,
        arguments.max_tiou,
        arguments.subset,
    )
    say(json.dumps(scores.as_json()) if arguments.json else str(scores))


def check(arguments: Namespace) -> None:
    from pipeline.check import check

    check(
        arguments.data, load_settings(Settings, arguments.config or "default", changes(arguments))
    )


def ensemble(arguments: Namespace) -> None:
    from pipeline.ensemble import ensemble

    check_output(
        arguments.out,
        [p for run in arguments.runs for p in run.glob("submission.*")],
        (".zip", ".json"),
    )
    results = ensemble(arguments.runs)
    say(
        f"ensemble: {len(arguments.runs)} runs on {len(results)} videos, in "
        f"{write_submission(arguments.out, results)}"
    )


def extract(arguments: Namespace) -> None:
    options = {
        f"extract.{k}": v
        for k in api.Extract.model_fields
        if (v := getattr(arguments, k)) is not None
    }
    settings = load_settings(Settings, "default", options)
    api.extract(arguments.inputs, arguments.out, settings.extract, arguments.fps, arguments.device)


def predict(arguments: Namespace) -> None:
    inputs = list_inputs(arguments.inputs, folders.is_features, folders.is_video)
    out = arguments.out
    check_output(out, inputs.values(), OUTPUT_SUFFIXES)
    footage: dict[str, Path] = {}
    if arguments.clips:
        footage = list_inputs(arguments.inputs, folders.is_video)
        if lacking := [
            path for name, path in inputs.items() if not folders.is_video(footage.get(name, path))
        ]:
            raise UserError(
                f"{lacking[0]}: clips are cut from video; give the video, or leave out --clips"
            )
    model = api.load_model(arguments.run, arguments.device)
    found = {
        name: model.predict(path, arguments.fps)
        for name, path in progress(inputs.items(), "predicting")
    }
    rows = arguments.rows or (
        "proposals" if out.suffix.lower() in (".json", ".zip") else "detections"
    )
    written = write_results(
        out, {name: getattr(prediction, rows) for name, prediction in found.items()}
    )
    say(
        f"predict: {rows} for {len(found)} videos, in "
        f"{written[0] if len(written) == 1 else written[0].parent}"
    )
    if footage:
        from pipeline.video.clips import cut_clips

        clips = [
            cut_clips(footage[name], own.detections[: arguments.top], arguments.clips)
            for name, own in found.items()
        ]
        say(f"predict: {sum(map(len, clips))} clips, in {arguments.clips}")


def report(arguments: Namespace) -> None:
    from pipeline.report.page import write_report

    out = arguments.out or arguments.run[0] / "report.html"
    check_output(out, (), (".html",))
    say(f"report: {write_report(arguments.run, out)}")


def weak_train(arguments: Namespace) -> None:
    from pipeline.weak.steps import train

    train(arguments.data, run_folder(arguments), arguments.config, changes(arguments))


def weak_label(arguments: Namespace) -> None:
    from pipeline.weak.labelling import write_model_labels

    check_output(arguments.out, (), (".json",))
    write_model_labels(arguments.run, arguments.out)


def two_stream_train(arguments: Namespace) -> None:
    from pipeline.two_stream.steps import train

    last_step = "fusion" if arguments.step == "train" else arguments.step
    train(arguments.data, run_folder(arguments), arguments.config, changes(arguments), last_step)


def two_stream_predict(arguments: Namespace) -> None:
    inputs = list_inputs(arguments.inputs, folders.is_video)
    check_output(arguments.out, inputs.values(), (".json",))
    classifier = api.load_classifier(arguments.run, arguments.device)
    clips = progress(in_parallel(attempt(classifier.read), inputs.values()), "clips", len(inputs))
    results = [clip if isinstance(clip, UserError) else classifier.predict(clip) for clip in clips]
    ranked = {n: own for n, own in zip(inputs, results, strict=True) if isinstance(own, list)}
    if ranked:
        for name, [(label, score), *_] in list(ranked.items())[:MOST_SHOWN]:
            say(f"  {name}: {label} ({score:.0%})")
        say(
            f"predict: the classes of {len(ranked)} clips, in "
            f"{write_classes(arguments.out, ranked)}"
        )
    raise_all(results)
