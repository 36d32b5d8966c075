"""The seven stages, for any localizer. Each says what it `reads`, and they exchange only files."""

from collections.abc import Collection
from functools import partial

from pipeline.core import runtime
from pipeline.core.errors import require_extra
from pipeline.localizing.family import AnyFamily
from pipeline.runs.folder import Request, open_run
from pipeline.runs.paths import STAGES
from pipeline.runs.steps import Step, advance
from pipeline.stages import (
    s1_split_labels,
    s2_make_instances,
    s3_pack_features,
    s4_train,
    s5_export,
    s6_infer,
    s7_merge_submission,
)
from pipeline.stages.check import check
from pipeline.stages.job import Job

_MODULES = (
    s1_split_labels,
    s2_make_instances,
    s3_pack_features,
    s4_train,
    s5_export,
    s6_infer,
    s7_merge_submission,
)


def run_stages(family: AnyFamily, names: Collection[str], request: Request) -> None:
    with open_run(family.settings, request, family.recipes) as run:
        job = Job(family, run)
        if job.settings.onnx:  # now, and not after the features are packed
            require_extra("paddle2onnx", "onnx")
        if runtime.is_leader() and STAGES[0] in names:
            check(job, needs_features=not set(names) <= set(STAGES[:2]))
        steps = [
            Step(name, partial(stage.reads, job), partial(stage.make, job), trains=name == "train")
            for name, stage in zip(STAGES, _MODULES, strict=True)
        ]
        advance(run, steps, names)
