from harness.cli.commands import ResultsFolder
from harness.errors import StudyFailed


def command(folder: ResultsFolder) -> None:
    """Join the shards' files into results.h5, and name what is missing."""
    from harness.cli import terminal
    from harness.cli.summary import print_summary
    from harness.storage.store import Store
    from harness.storage.unfinished import missing_shards, unfinished_report

    store = Store(folder)
    records = store.merge()
    study = records.history[-1]
    cells, console = list(study.plan.cells()), terminal.console()
    print_summary(console, records, cells)
    console.say(f"Results are in {store.results}")
    if report := unfinished_report(records, cells):
        raise StudyFailed("\n".join([report, *missing_shards(records)]))
