import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.formats.recipes import load_settings, save_settings


def test_a_file_builds_on_a_recipe_and_changes_go_on_top(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes(
        "\ufeffrecipe: rank12\r\nseed: 010\r\ndecode:\r\n"
        "train:\r\n  learning_rate: 1e-4 # 慢\r\n".encode()
    )
    settings = load_settings(Settings, path, {"network.tem": "stock", "group_pattern": "[a-z]+: #"})
    assert (settings.seed, settings.train.learning_rate) == (10, 1e-4)  # from the file
    assert (settings.train.batch_size, settings.decode.overlap) == (16, "diou")  # from its recipe
    assert (settings.network.tem, settings.group_pattern) == ("stock", "[a-z]+: #")


@given(st.sampled_from(["default", "stock", "rank12", "activitynet"]), st.integers(0, 99))
def test_saved_settings_load_unchanged(tmp_path_factory, recipe, seed):
    settings = load_settings(Settings, recipe, {"seed": seed})
    path = tmp_path_factory.mktemp("c") / "c.yaml"
    save_settings(settings, path)
    assert load_settings(Settings, path) == settings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epochs: 3", "did you mean train.epochs"),
        ("train:\n  epoch: 3", "unknown setting train.epoch"),
        ("seed: 1\nseed: 2", "twice"),
        ("folds: 0", "folds"),
        ("group_pattern: (", "regular expression"),
        ("train:\n\tepochs: 3", "not valid YAML"),
        ("seed=1", "key: value"),
        ("recipe: best", "rank12"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"c\.yaml.*{cause}"):
        load_settings(Settings, tmp_path / "c.yaml")
