"""The settings that `init` writes."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from forecaster.errors import InputError, suggestion
from forecaster.ingest import files, folders
from forecaster.ingest.detect import vocabulary
from forecaster.ingest.detect.probe import CATEGORIES, LEVELS, Hints
from forecaster.ingest.detect.source import detect
from forecaster.ingest.table import FILE
from forecaster.progress import log
from forecaster.templating import render


def settings_text(
    paths: list[Path], hints: Hints, config: Path, place: dict[str, str | None]
) -> str:
    """Commented settings for the file `config`. A source given by a relative path keeps one."""
    sources: list[dict[str, Any]] = []
    headers = {FILE}
    for path in paths:
        if not (found := folders.list_files(path)):
            raise InputError(f"There is no CSV, Excel or Parquet file at {path}.")
        log.info("Looking at %s.", found[-1])
        table = files.read_table(found[-1], hints.sheets)
        headers.update(table.headers)
        name = path.name.partition(".")[0].strip("*?-_ ") or path.absolute().parent.name or "source"
        while any(source["name"] == name for source in sources):
            name += "+"
        relative = path if path.is_absolute() else os.path.relpath(path, config.parent.resolve())
        own_hints = hints if path is paths[-1] else replace(hints, kind=None)
        chosen = {"sheets": hints.sheets, "add_repeats": hints.add_repeats}
        source = detect(table, own_hints)
        if (
            not hints.site
            and source["kind"] != "covariates"
            and not {*LEVELS} & {*source["columns"], *source.get("across", ())}
        ):
            _check_one_place(found)
        sources.append({"name": name, "path": str(relative)} | source | chosen)
    for header in (header for given in hints.columns.values() for header in given):
        if header.lower() not in map(str.lower, headers):
            raise InputError(
                f"--column: there is no column {header!r}. {suggestion(header, headers)}"
            )

    mapped = {key for source in sources for key in (*source["columns"], *source.get("across", ()))}
    levels = [level for level in LEVELS if level in mapped] or ["site"]
    category = next((name for name in CATEGORIES if name in mapped), None)
    aliases: dict[str, str] = {}
    for source in sources:
        aliases |= source.pop("aliases", {})
        source["columns"] = {k: h for k, h in source["columns"].items() if k in (*levels, category)}
        if (
            levels[-1] not in (*source["columns"], *source.get("across", ()))
            and source["kind"] != "covariates"
        ):
            if len(sources) > 1 and not hints.site:
                raise InputError(
                    f"{source['path']} has no {levels[-1]} column, so it is not clear whether it is"
                    " the same place as the other files. If it is, pass --site NAME. If each file"
                    " is a site, pass --column 'site=(file)'."
                )
            source["fixed"] = {levels[-1]: hints.site or source["name"]}
    from_paper = any(vocabulary.words(name) in vocabulary.PAPER_COLUMNS for name in aliases)
    chosen = place | {
        "levels": levels,
        "category": category,
        "date_order": hints.date_order,
        "triage_scale": "manchester" if from_paper else None,
    }
    return render("forecaster.toml.j2", chosen=chosen, sources=sources, aliases=aliases)


def _check_one_place(paths: list[Path]) -> None:
    """Files without a site column are one site's periods if their names differ only by dates."""
    dates = r"[\W\d_]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    if len({re.sub(dates, "", path.stem.lower()) for path in paths}) > 1:
        raise InputError(
            f"The files in {paths[0].parent} have no site column. If they are all one site's, pass"
            " --site NAME. If each is named after its site, pass --column 'site=(file)'."
        )
