"""Stage 2: list the training instances, such as BMN's windows, on a grid sized to the labels."""

from pipeline.formats import files
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def reads(job: Job) -> object:
    """Listing is quick, and only the family knows which settings it reads."""
    return job.make_instances()


def make(job: Job) -> Made:
    instances = job.make_instances()
    path = files.store_json(job.paths.instances, "instances", instances.model_dump(mode="json"))
    return Made([path], f"in {path}, {instances.summary(job.known)}")
