"""The seven stages. Each has one function, `execute`, and they exchange only files."""

from importlib import import_module

from pipeline.bmn.settings import Settings
from pipeline.core import runtime
from pipeline.runs.folder import STAGES, Run

_MODULES = (
    "s1_split_labels",
    "s2_make_instances",
    "s3_pack_features",
    "s4_train",
    "s5_export",
    "s6_infer",
    "s7_merge_submission",
)


def execute(stage: str, run: Run[Settings]) -> None:
    """Run one stage. In a data-parallel job, the other processes only help to train."""
    if runtime.is_leader() or stage == "train":
        import_module(f"{__name__}.{_MODULES[STAGES.index(stage)]}").execute(run)
