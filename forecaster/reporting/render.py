"""One report's page, PDF, workbook and letter. Workers import this, and none of the models."""

from pathlib import Path
from typing import Any

from markupsafe import Markup

from forecaster.reporting import charts
from forecaster.reporting.letters import CHART_ID, Letter
from forecaster.reporting.pdf import to_pdf
from forecaster.reporting.places import Place
from forecaster.reporting.workbook import workbook
from forecaster.templating import render


def write_report(kind: str, place: Place, values: dict[str, Any], folder: Path) -> Letter:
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
    stale = " (stale data)" if values["stale"] and kind != "operations" else ""
    update = f" (update at {values['updated_at']})" if values["updated_at"] else ""
    return Letter(
        place.slug,
        place.title,
        place.names,
        f"{place.title}: {values['headline']}{update}{stale}",
        filled("mail.txt.j2"),
        filled("mail.html.j2", chart_id=CHART_ID),
        str(drawn.get("daily", "")),
    )
