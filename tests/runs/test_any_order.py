"""Commands, edits and failures in any order lose nothing, and report what a new run would."""

import itertools
import json
from functools import partial
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from pipeline import api
from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.report.outcome import Outcome
from pipeline.runs.paths import STAGES, RunPaths
from tests.helpers import (
    BRIEF,
    LABELS,
    TINY,
    delete_downloads,
    easy_video,
    swap_unnoticeably,
    tal,
    write_data,
    write_json,
)

CHANGES = st.sampled_from(
    [{}, {"seed": 0}, {"seed": 1}, {"skip_missing": True}, {"max_proposals": 5}]
)
MISTAKES = st.sampled_from([{"folds": 50}, {"fps": 3}, {"train.initial_weights": "none.npz"}])


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def reported(run):
    """What a report and a prediction rest on, or None where they refuse."""
    try:
        outcome, model = Outcome(run.root, "run"), api.load_model(run.root, TINY["device"])
    except UserError:
        return None
    found = model.predict(easy_video(99)[0]).proposals
    return files.fingerprint([outcome.metrics, outcome.labels.truth, outcome.found, found])


class User(RuleBasedStateMachine):
    def __init__(self, new_folder, from_scratch):
        super().__init__()
        self.new_folder, self.from_scratch = new_folder, from_scratch
        self.data, self.run = write_data(new_folder() / "data", 4), RunPaths(new_folder() / "run")
        self.whole = contents(self.data)  # deleted downloads included
        self.on_disk, self.settings = dict(self.whole), BRIEF | {"device": TINY["device"]}
        self.tried, self.is_packed, self.is_renamed = [], False, True
        self.finish(self.settings)

    def command(self, name, changes):
        data = ["--data", self.data] if self.is_renamed else []
        self.tried.append((dict(self.whole), self.settings | changes))
        status = tal(name, "--run", self.run.root, *data, **changes)
        if status != 2:
            self.settings, self.is_renamed = self.settings | changes, False
        return status

    @rule(changes=CHANGES)
    def finish(self, changes):
        assert self.command("run", changes) == 0
        found = reported(self.run), self.run.submission_zip.read_bytes()
        assert found == self.from_scratch(self.whole, self.settings)
        self.is_packed = True

    @rule(stage=st.sampled_from(STAGES), changes=CHANGES)
    def run_one_stage(self, stage, changes):
        self.command(stage, changes)

    @rule(changes=CHANGES, writes=st.integers(0, 20))
    def press_control_c(self, changes, writes):
        def fsync(_, count=itertools.count()):  # noqa: B008
            # The first three writes only save the command itself.
            if next(count) == 3 + writes:
                raise KeyboardInterrupt

        with mock.patch("os.fsync", fsync):
            self.command("run", changes)

    @rule(mistake=MISTAKES)
    def mistype_a_setting(self, mistake):
        assert self.command("run", mistake) == 2
        self.tried.pop()

    @rule()
    def mistype_a_folder(self):
        assert tal("run", "--run", self.run.root, "--data", self.new_folder()) == 2
        assert tal("predict", self.data, "--run", self.run.root, "--out", self.data / LABELS) == 2

    def edited(self):
        self.on_disk = contents(self.data)
        self.whole |= self.on_disk

    @rule(video=st.integers(0, 3))
    def edit_a_label(self, video):
        content = json.loads((self.data / LABELS).read_text())
        content["gts"][video]["actions"][0]["end_id"] += 0.2
        write_json(self.data / LABELS, content)
        self.edited()

    @precondition(lambda self: self.on_disk == self.whole)
    @rule(part=st.sampled_from(["train", "test_A"]))
    def swap_two_files(self, part):
        swap_unnoticeably(*sorted(self.data.glob(f"*{part}/*"))[:2])
        self.edited()
        self.is_packed = False

    @precondition(lambda self: self.is_packed)
    @rule()
    def delete_the_downloads(self):
        delete_downloads(self.data)
        self.edited()

    @rule()
    def rename_the_data_folder(self):
        self.data, self.is_renamed = self.data.rename(self.new_folder() / "data"), True

    @invariant()
    def no_input_changes(self):
        assert contents(self.data) == self.on_disk

    @invariant()
    def what_is_reported_is_one_whole_run(self):
        if found := reported(self.run):
            assert any(found == self.from_scratch(*state)[0] for state in reversed(self.tried))

    def teardown(self):
        self.finish({})


def test_in_any_order(tmp_path_factory, eager_exports):
    new_folder, results = partial(tmp_path_factory.mktemp, "any"), {}

    def from_scratch(data, changes):
        key = repr([data, changes])
        if key not in results:
            folder = new_folder()
            for name, content in data.items():
                (folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / "data" / name).write_bytes(content)
            run = RunPaths(api.run(folder / "data", folder / "run", None, changes).folder)
            results[key] = reported(run), run.submission_zip.read_bytes()
        return results[key]

    size = settings(max_examples=6, stateful_step_count=12)
    run_state_machine_as_test(lambda: User(new_folder, from_scratch), settings=size)
