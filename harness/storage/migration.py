"""From format version 1 to version 2.

A file is migrated as it is read, and is never changed. So the first merge writes the new results.h5 as it
writes any other, and a kill at any moment leaves either the old file or the new one.
"""

import json
from dataclasses import replace

from harness.storage.records import Records, Simulation
from harness.study.hidden_values import without_environment
from harness.study.plan import ProblemEntry
from problems.usage.secrets import Secrets, environment_fingerprint


def _entry(old: ProblemEntry) -> ProblemEntry:
    """Version 1 had one key for all. It stays, and names the simulation too."""
    fingerprint = dict(old.fingerprint)
    outputs = json.loads(fingerprint.pop("outputs", "{}"))
    fingerprint |= environment_fingerprint(json.loads(fingerprint.pop("environment", "{}")))
    return replace(
        old,
        fingerprint=fingerprint,
        meanings={"the order of the array": ", ".join(old.inputs)} if "function" in fingerprint else {},
        readers={name: json.dumps(one, sort_keys=True) for name, one in outputs.items()},
        simulation=old.key,
        stored_key=old.key,
    )


def _hide_values(records: Records, environments: list[dict[str, str]]) -> None:
    """Failures quote the logs of programs, which may have printed their variables."""
    for secrets in map(Secrets, environments):
        for runs in (runs for parts in records.runs.values() for runs in parts):
            runs.failures.update({i: secrets.hidden_in_text(reason) for i, reason in runs.failures.items()})
        for key, result in records.results.items():
            records.results[key] = replace(result, error=secrets.hidden_in_text(result.error))


def migrate_from_1(old: Records, records: Records) -> None:
    """Add the contents of a file of version 1 to `records`."""
    studies, old.studies, environments = old.history, {}, set()
    for study in studies:
        environments |= {entry.fingerprint.get("environment", "{}") for entry in study.plan.problems}
        plan = replace(study.plan, problems=list(map(_entry, study.plan.problems)))
        text = without_environment(study.text)
        old.add_study(replace(study, text=text, plan_json=plan.to_json()))
        for entry in plan.problems:
            old.add_simulation(Simulation(entry.simulation, [entry.version], entry.simulation))
    choosing = {stream.owner for stream in old.batches}
    for stream, runs in old.all_runs():
        # So a solver uses these runs up before it asks for others, although it may now choose otherwise.
        runs.origins.update(
            dict.fromkeys(runs.index.tolist() if stream.owner in choosing else (), stream.problem)
        )
    records.update(old)
    _hide_values(records, [json.loads(one) for one in environments - {"{}"}])
