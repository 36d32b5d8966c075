"""The base of all typed settings, and those that every model has."""

import operator
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
)


def _as_list(value: Any) -> Any:
    return re.findall(r"[^\[\],\s]+", value) if isinstance(value, str) else value


def _absolute(value: Any) -> Any:
    """So that a run finds a file from any folder. A Hugging Face name is left alone."""
    local = isinstance(value, Path) or (isinstance(value, str) and Path(value).is_file())
    return str(Path(value).resolve()) if local else value


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.resolve())]
Listed = BeforeValidator(_as_list)
Weights = Annotated[str | None, BeforeValidator(_absolute)]
BackboneName = Literal["vggm", "vgg16", "resnet18", "resnet50", "resnet101", "resnet152"]
Count = Annotated[int, Field(ge=1, le=10**7)]
Size = Annotated[int, Field(ge=1, le=4096)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Common(Section):
    """Settings that every model has."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    device: Annotated[str, Field(pattern=r"^(auto|cpu|gpu(:\d+)?)$")] = "auto"
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    group_pattern: str | None = None
    fps: Annotated[float, Field(gt=0, le=10_000)] | None = None
    skip_missing: bool = False
    visualdl: bool = False
    time_budget: Positive | None = None  # minutes, from the start of the command to its result

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from error
        return pattern

    @classmethod
    def implied_recipe(cls, given: Mapping[str, Any]) -> str | None:
        """The recipe that these settings only make sense on top of, if there is one."""
        return None

    def starting_weights(self) -> list[Path]:
        """The local weights that training starts from."""
        return []

    def pick(self, keys: Sequence[str]) -> dict[str, Any]:
        """The named settings, which may be dotted, as plain values."""
        values = self.model_dump()
        return {key: reduce(operator.getitem, key.split("."), values) for key in keys}


Kind = TypeVar("Kind", bound=Common)
