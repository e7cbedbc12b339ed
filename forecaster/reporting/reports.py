"""Render every report, and write them with their index and their letters."""

from pathlib import Path

from joblib import Parallel, delayed
from markupsafe import Markup

from forecaster.core.hierarchy import sort_key
from forecaster.progress import track
from forecaster.reporting import charts, operations, places, region, site
from forecaster.reporting.content import Edition, Values
from forecaster.reporting.letters import CHART_ID, Letter, write_letters
from forecaster.reporting.pdf import to_pdf
from forecaster.reporting.places import Place
from forecaster.reporting.workbook import workbook
from forecaster.templating import render

# Fewer reports than this are done before worker processes would have started.
PARALLEL_FROM = 24


def write_reports(edition: Edition, facts: operations.RunFacts, run_folder: Path) -> None:
    folder, tree = run_folder / "reports", edition.outlook.history.hierarchy
    folder.mkdir()
    everywhere = places.places(edition.settings, tree)
    slugs = {place.node: place.slug for place in everywhere}
    jobs = [
        ("site", place, site.content(edition, place))
        if len(place.node) == len(tree.levels)
        else ("region", place, region.content(edition, place, slugs))
        for place in everywhere
    ]
    backstage = places.operations(edition.settings)
    jobs.append(("operations", backstage, operations.content(edition, backstage, facts)))
    pool = Parallel(-1 if len(jobs) >= PARALLEL_FROM else 1, return_as="generator")
    done = pool(delayed(_write)(*job, folder) for job in jobs)
    write_letters(
        [letter for letter, _ in zip(done, track(jobs, "Writing reports"), strict=True)], run_folder
    )

    in_tree_order = sorted(jobs[:-1], key=lambda job: sort_key(job[1].node))
    entries = [
        values | {"depth": len(place.node) - len(everywhere[0].node)}
        for _, place, values in in_tree_order
    ]
    top = jobs[0][2] | {"entries": entries, "operations": jobs[-1][2]}
    (folder / "index.html").write_text(
        render("index.html.j2", everywhere[0].templates, **top), "utf-8"
    )


def _write(kind: str, place: Place, values: Values, folder: Path) -> Letter:
    drawn = {name: Markup(charts.svg(chart)) for name, chart in values["charts"].items()}
    shifts = values["workbook"]
    values = values | {"charts": drawn, "kind": kind, "workbook": shifts is not None}

    def filled(template: str, **more: object) -> str:
        return render(template, place.templates, **values, **more)

    (folder / f"{place.slug}.html").write_text(filled(f"{kind}.html.j2", links=True), "utf-8")
    (folder / f"{place.slug}.pdf").write_bytes(to_pdf(filled(f"{kind}.html.j2", links=False)))
    if shifts is not None:
        notes = filled("workbook.txt.j2").splitlines()
        (folder / f"{place.slug}.xlsx").write_bytes(workbook(shifts, notes))
    stale = " (stale data)" if values["stale"] else ""
    return Letter(
        place.slug,
        place.title,
        place.names,
        f"{place.title}: {values['headline']}{stale * (kind != 'operations')}",
        filled("mail.txt.j2"),
        filled("mail.html.j2", chart_id=CHART_ID),
        str(drawn.get("daily", "")),
    )
