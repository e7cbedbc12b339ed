"""Render every report, and write them with their index."""

from dataclasses import dataclass
from pathlib import Path

from forecaster.progress import track
from forecaster.reporting.content import network_content, site_content
from forecaster.reporting.pdf import to_pdf
from forecaster.reporting.places import Place, places
from forecaster.settings import Settings
from forecaster.staffing.outlook import Outlook
from forecaster.templating import render


@dataclass(frozen=True)
class Report:
    """`text` and `summary` are the plain and the HTML body of its email."""

    place: Place
    headline: str
    cautions: list[str]
    text: str
    summary: str
    pdf: bytes


def write_reports(outlook: Outlook, settings: Settings, folder: Path) -> list[Report]:
    folder.mkdir()
    everywhere = places(settings, outlook.history.hierarchy)
    reports = []
    for place in track(everywhere, "Writing reports"):
        if place.node:
            kind, content = "site", site_content(outlook, place, settings)
        else:
            kind, content = "network", network_content(outlook, place, settings, everywhere[1:])
        html, printed = (render(f"{kind}.html.j2", links=on, **content) for on in (True, False))
        text, summary = (render(f"mail.{form}.j2", **content) for form in ("txt", "html"))
        report = Report(
            place, content["headline"], content["cautions"], text, summary, to_pdf(printed)
        )
        (folder / f"{place.slug}.html").write_text(html, encoding="utf-8")
        (folder / f"{place.slug}.pdf").write_bytes(report.pdf)
        reports.append(report)
    index = render(
        "index.html.j2",
        title=everywhere[0].title,
        notice=settings.notice,
        issue=outlook.history.issue,
        reports=reports,
    )
    (folder / "index.html").write_text(index, encoding="utf-8")
    return reports
