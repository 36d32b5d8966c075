"""Stage 2: list the training instances, such as BMN's windows, on a grid sized to the labels."""

from pipeline.formats import files
from pipeline.localizing.family import Instances
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def _instances(job: Job) -> Instances:
    # Folds are fused cell by cell, so they share one grid; every video trains some fold.
    training = job.folds[0].train if len(job.folds) == 1 else job.known
    return job.family.make_instances(job.settings, training, job.known)


def reads(job: Job) -> object:
    """Listing is quick, and only the family knows which settings it reads."""
    return _instances(job)


def make(job: Job) -> Made:
    instances = _instances(job)
    path = files.store_json(job.paths.instances, "instances", instances.model_dump(mode="json"))
    return Made([path], f"in {path}, {instances.summary(job.known)}")
