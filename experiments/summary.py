"""What follows a sweep: its table, and a study's plots."""

from entrolab.errors import EntrolabError
from entrolab.records.frame import to_frame
from entrolab.records.rows import rows_of
from entrolab.records.store import Store, Stored
from entrolab.reports.formats import View, render
from entrolab.reports.published import published_rows
from entrolab.reports.terminal import print_tables
from entrolab.runtime.atomic import write_atomically

from .messages import say
from .studies import Study
from .task import Outcome


def summarise(outcomes: list[Outcome], study: Study | None) -> None:
    stored = []
    for outcome in outcomes:
        one = Stored(outcome.record, outcome.path)
        stored += [one] if one.path is None else Store(one.path.parent).with_other_shards(one)
    rows = rows_of(stored)
    if study is not None and study.published:
        rows += published_rows(rows)
    view = View(study.value) if study else View()
    print_tables(view.tables(rows))
    finished = (one.path for one in stored if one.path and not one.record.failure)
    if study is None or (record_path := next(finished, None)) is None:
        return
    with write_atomically(path := record_path.with_name(f"{study.name}.md")) as file:
        file.write(render(rows, "markdown", view).encode())
    say(f"Saved {path}")
    for plot in study.figures:
        from entrolab.reports.plots import draw, save

        try:
            figure = draw(to_frame(rows), plot.name, plot.value, plot.x)
            save(figure, path := record_path.with_name(f"{study.name}-{plot.name}.png"))
            say(f"Saved {path}")
        except EntrolabError as error:
            say(f"No {plot.name} plot. {error}")
