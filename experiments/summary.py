"""What follows a sweep: its table, and a study's plots."""

from entrolab.errors import EntrolabError
from entrolab.records.frame import to_frame
from entrolab.records.rows import rows_of
from entrolab.records.store import Store, Stored
from entrolab.reports.formats import render
from entrolab.reports.published import published_rows
from entrolab.reports.table import tables
from entrolab.reports.terminal import print_tables
from entrolab.runtime.atomic import write_atomically

from .messages import say
from .sweep import Sweep


def summarise(sweep: Sweep, outcomes: list[Stored]) -> None:
    folders = [outcome.path.parent for outcome in outcomes if outcome.path]
    if any(outcome.record.shard for outcome in outcomes):
        outcomes = [shard for one in outcomes for shard in Store(folders[0]).with_other_shards(one)]
    rows = rows_of(outcomes)
    study = sweep.study
    if study is not None and study.published:
        rows += published_rows(rows)
    print_tables(tables(rows))
    if study is None or all(outcome.record.failure for outcome in outcomes):
        return
    from entrolab.reports.plots import PLOTS, save

    folder = folders[0]
    with write_atomically(path := folder / f"{study.name}.md") as file:
        file.write(render(rows, "markdown").encode())
    say(f"Saved {path}")
    for name in study.plots:
        try:
            save(PLOTS[name](to_frame(rows)), path := folder / f"{study.name}-{name}.png")
            say(f"Saved {path}")
        except EntrolabError as error:
            say(f"No {name} plot. {error}")
