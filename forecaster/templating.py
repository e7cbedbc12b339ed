"""The Jinja2 environment, and the wording of dates and numbers."""

import json
import re
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import (
    ChoiceLoader,
    Environment,
    FileSystemLoader,
    PackageLoader,
    PrefixLoader,
    StrictUndefined,
    TemplateError,
    TemplateSyntaxError,
    select_autoescape,
)

from forecaster.errors import InputError, suggestion


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b}"


def chance(share: float) -> str:
    """To the nearest 5%, and never as a certainty."""
    percent = 5 * round(20 * share)
    return {0: "under 5%", 100: "over 95%"}.get(percent, f"{percent}%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@cache
def _environment(overrides: tuple[Path, ...]) -> Environment:
    built_in = PackageLoader("forecaster.templates", "")
    environment = Environment(
        loader=ChoiceLoader(
            [FileSystemLoader(overrides), built_in, PrefixLoader({"default": built_in})]
        ),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        # JSON's strings and arrays are valid TOML.
        toml=lambda value: json.dumps(value, ensure_ascii=False),
        number=lambda value: f"{value:,.0f}",
        sentence=lambda text: text[:1].upper() + text[1:],
        # The PDF library would break short words too, if allowed to break long ones.
        breakable=lambda text: re.sub(r"(\S{16})(?=\S{4})", "\\1\u200b", text),
        day=day,
        chance=chance,
        counted=counted,
        full_date=lambda value: f"{value:%A} {value.day} {value:%B %Y}",
    )
    return environment


def render(template: str, overrides: tuple[Path, ...] = (), /, **values: Any) -> str:
    """A file in one of the folders `overrides` takes the place of ours, which is then default/."""
    try:
        return _environment(overrides).get_template(template).render(**values)
    except TemplateError as error:
        if not overrides:
            raise
        folders = " or ".join(map(str, overrides))
        raise InputError(f"A template in {folders} has a mistake: {error}") from None


def check_templates(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"reports: the templates folder {folder} does not exist.")
    ours = [
        name
        for name in _environment(()).list_templates()
        if name.endswith((".j2", ".css")) and "/" not in name
    ]
    for path in (*folder.glob("*.j2"), *folder.glob("*.css")):
        if path.name not in ours:
            raise InputError(f"{path} replaces no template. {suggestion(path.name, ours)}")
        try:
            _environment((folder,)).get_template(path.name)
        except TemplateSyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.message}") from None
