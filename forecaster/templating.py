"""The one Jinja2 environment."""

import json
from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b}"


_environment = Environment(
    loader=PackageLoader("forecaster.templates", ""),
    autoescape=select_autoescape(["html.j2"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters.update(
    # JSON's strings and arrays are valid TOML.
    toml=lambda value: json.dumps(value, ensure_ascii=False),
    number=lambda value: f"{value:,.0f}",
    day=day,
    full_date=lambda value: f"{value:%A} {value.day} {value:%B %Y}",
)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(**values)
