import pytest

from pipeline.dataset.index import Index
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import STAGES, RunPaths
from tests.helpers import tal


@pytest.fixture
def prepare(tmp_path, capsys):
    """Run `tal check` and stages 1 to 3 on tmp_path/data, which must agree about it.

    The result has the `index` and the `folds`, or the `problems`, and what check has `shown`.
    """

    class Outcome:
        def __init__(self, **settings):
            data, run = tmp_path / "data", tmp_path / "run"
            before = sorted(tmp_path.rglob("*"))
            status = tal("check", data, "--run", run, **settings)
            self.shown, self.problems = (own.replace(str(data), "") for own in capsys.readouterr())
            assert sorted(tmp_path.rglob("*")) == before
            failed = any(tal(own, "--data", data, "--run", run, **settings) for own in STAGES[:3])
            assert failed == (status == 2)
            assert capsys.readouterr().err.replace(str(data), "") == self.problems
            if not failed:
                self.index = Index.load(run / "features")
                self.folds = folds_of(RunPaths(run), settings.get("folds", 1))

    (tmp_path / "data").mkdir()
    return Outcome
