"""What every table of the settings shares."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)

from forecaster.errors import suggestion


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"]) / path.expanduser() if info.context else path


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Location = Annotated[Path, AfterValidator(_beside_settings)]
# One name may stand for a list of one, and a number for its digits.
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _no_unknown_settings(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            if name not in cls.model_fields:
                raise ValueError(f"{name!r} is not a setting. {suggestion(name, cls.model_fields)}")
        return values
