"""A run's first step, which is also `tal check`: describe the data, and list all its problems."""

from pipeline.core.console import say
from pipeline.core.errors import noting
from pipeline.dataset.description import describe_features, describe_labels
from pipeline.dataset.survey import refuse
from pipeline.stages import dividing
from pipeline.stages.job import Job


def check(job: Job, needs_features: bool = True) -> None:
    """Raise every problem at once. Stages 1 and 2 can do with labels alone."""
    found = job.findings
    problems = [] if found.has_labels_alone and not needs_features else list(found.problems)
    labels, lines = found.labels if found.labels.videos else job.labels, []
    if job.family.reads_times:
        problems += dividing.untimed_rows(job.labels)
    if all(video.is_measured for video in labels.videos.values()):
        with noting(problems):
            labels = dividing.prepared(job, labels)
    if found.index is not None:
        lines.append(describe_features(found.index))
    if not problems:
        with noting(problems):
            lines += _trial(job)
    say("check: " + "\n  ".join([*describe_labels(labels), *lines]))
    refuse(problems, job.run.data)


def _trial(job: Job) -> list[str]:
    """Divide the labels and size the model as stages 1 and 2 will, since either may refuse."""
    train, validation = dividing.divisions(job)[0]
    if not (job.is_dry and job.family.reads_times):  # a run's stage 2 says this itself
        return []
    known = train.plus(validation.videos.values())
    training = train if len(job.folds) == 1 else known
    return [job.family.make_instances(job.settings, training, known).summary(known)]
