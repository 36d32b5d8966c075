"""Read settings from a named recipe or a YAML file, and save them with a run."""

import difflib
import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from pipeline.core.errors import UserError
from pipeline.core.settings import Common, Kind
from pipeline.formats import files
from pipeline.formats.versions import marked, unmarked


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for pydantic to type, so YAML cannot turn 010 into 8."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError(
                f"a key is given twice in the block at line {node.start_mark.line + 1}"
            )
        return mapping


def _recipes(family: str) -> dict[str, Path]:
    folder = Path(str(resources.files("pipeline.configs").joinpath("default.yaml"))).parent / family
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _merge(base: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for dotted, value in changes.items():
        key, _, rest = str(dotted).strip().partition(".")
        value = {rest: value} if rest else value
        if isinstance(value, Mapping):
            if not isinstance(base.get(key), dict):
                base[key] = {}
            _merge(base[key], value)
        elif isinstance(value, str):
            base[key] = None if value.strip().lower() in ("", "~", "null") else value.strip()
        else:
            base[key] = value


def _read_recipe(config: str | Path, family: str) -> dict[str, Any]:
    named = _recipes(family)
    if config == "default" and config not in named:  # a family needs no file for its own defaults
        return {}
    path = named.get(str(config), Path(config))
    if not path.is_file():
        raise UserError(
            f"{config}: neither a file nor a recipe; the recipes are {', '.join(named)}"
        )
    try:
        content = yaml.load(files.read_bytes(path, limit=2**20), _TextLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected lines of the form 'key: value'")
    if "format" in content:
        content = unmarked("config", content, path)
    parent = content.pop("recipe", None)
    if parent is not None and (str(parent) not in named or named[parent] == path):
        raise UserError(f"{path}: 'recipe' must be one of {', '.join(named)}, not {parent}")
    values = {} if parent is None else _read_recipe(parent, family)
    _merge(values, content)
    return values


def dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _explain(kind: type[Common], problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        cause = problem["msg"].removeprefix("Value error, ")
        return f"{key} is {problem['input']!r}: {cause}" if key else str(cause)
    known = [*kind.model_fields, *dotted(kind().model_dump())]
    close = [name for name in known if name.endswith(f".{key}")] or difflib.get_close_matches(
        key, known
    )
    return f"unknown setting {key}" + (f" (did you mean {close[0]}?)" if close else "")


def load_settings(
    kind: type[Kind], config: str | Path, changes: Mapping[str, Any] | None = None, family: str = ""
) -> Kind:
    """A recipe's name or a YAML file, with dotted `changes` on top."""
    values = _read_recipe(config, family)
    _merge(values, changes or {})
    # A section overrides its defaults key by key, and an empty one overrides nothing.
    complete = kind().model_dump()
    if family and (implied := kind.implied_recipe(values)):
        _merge(complete, _read_recipe(implied, family))
    _merge(
        complete,
        {k: v for k, v in values.items() if v is not None or not isinstance(complete.get(k), dict)},
    )
    try:
        return kind.model_validate(complete)
    except ValidationError as error:
        problems = "; ".join(_explain(kind, problem) for problem in error.errors())
        source = f"{config} with --set" if changes else config
        raise UserError(f"{source}: {problems}. See docs/settings.md") from error


def save_settings(settings: Common, path: Path) -> Path:
    content = marked("config", json.loads(json.dumps(settings.model_dump(), default=str)))
    return files.write_text(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
