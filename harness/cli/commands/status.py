import json

from harness.cli.commands import AsJson, ResultsFolder


def command(folder: ResultsFolder, as_json: AsJson = False) -> None:
    """Show a study's progress and failures, also while it runs."""
    from harness.cli import terminal
    from harness.cli.status import print_status, read_status, status_rows
    from harness.storage.store import Store

    store = Store(folder)
    records, under_way = read_status(store)
    if as_json:
        print(json.dumps(status_rows(records, under_way)))
    else:
        print_status(terminal.console(), store, records, under_way)
