"""What follows a sweep: its table, and a study's plots."""

from entrolab.errors import EntrolabError
from entrolab.frame import to_frame
from entrolab.reports.formats import render
from entrolab.reports.published import published_rows
from entrolab.reports.table import tables
from entrolab.reports.terminal import print_tables
from entrolab.rows import rows_with_siblings
from entrolab.runtime.atomic import write_atomically

from .messages import say
from .runner import Outcome
from .sweep import Sweep


def summarise(sweep: Sweep, outcomes: list[Outcome]) -> None:
    rows = rows_with_siblings({outcome.path: outcome.record for outcome in outcomes})
    study = sweep.study
    if study is not None and study.published:
        rows += published_rows(rows)
    print_tables(tables(rows))
    if study is None or all(outcome.failed for outcome in outcomes):
        return
    from entrolab.reports.plots import PLOTS, save

    folder = outcomes[0].path.parent
    with write_atomically(path := folder / f"{study.name}.md") as file:
        file.write(render(rows, "markdown").encode())
    say(f"Saved {path}")
    for name in study.plots:
        try:
            save(PLOTS[name](to_frame(rows)), path := folder / f"{study.name}-{name}.png")
            say(f"Saved {path}")
        except EntrolabError as error:
            say(f"No {name} plot. {error}")
