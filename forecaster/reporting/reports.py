"""Write every report, with their index and their letters."""

from pathlib import Path

from joblib import Parallel, delayed

from forecaster.core.hierarchy import sort_key
from forecaster.parallel import cores
from forecaster.progress import track
from forecaster.reporting import operations, places, region, site
from forecaster.reporting.content import Edition
from forecaster.reporting.letters import write_letters
from forecaster.reporting.render import write_report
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
    pool = Parallel(
        cores() if len(jobs) >= PARALLEL_FROM else 1, return_as="generator", max_nbytes=None
    )
    done = pool(delayed(write_report)(*job, folder) for job in jobs)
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
