"""A run's first step, which is also `tal check`: describe the data, and list all its problems."""

from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.dataset.description import describe_features, describe_labels
from pipeline.dataset.survey import refuse
from pipeline.formats.labels.core import noting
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
        try:
            lines += _trial(job)
        except UserError as error:
            problems.append(str(error))
    say("check: " + "\n  ".join([*describe_labels(labels), *lines]))
    refuse(problems, job.run.data)


def _trial(job: Job) -> list[str]:
    """Divide the labels and size the model as stages 1 and 2 will, since either may refuse."""
    train, validation = dividing.divisions(job)[0]
    known = train.having([*validation.videos.values(), *train.videos.values()])
    if not (job.is_dry and job.family.reads_times):  # a run's stage 2 says this itself
        return []
    training = train if len(job.folds) == 1 else known
    return [job.family.make_instances(job.settings, training, known).summary(known)]
