"""Repeating a stored run, and what follows for its simulation."""

import copy
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field, replace

from harness.execution.dispatcher import Dispatcher, Waits
from harness.execution.evaluation import Batch
from harness.execution.isolation import IsolatedModel
from harness.reuse.matching import Match, Matcher
from harness.reuse.recall import Recall
from harness.reuse.spot_check import Outputs, StoredRun, Verdict, outputs_of
from harness.storage.records import Simulation, StreamId
from harness.storage.runs import Runs
from problems.external.folder_model import FolderModel
from problems.model import ModelError, RunFailed

CHECK = "check"
_ATTEMPTS = 2


@dataclass
class SpotCheck:
    """The check of one simulation.

    Attributes:
        matches: The study's problems that are of this simulation. The first is the one that runs.
        samples: The stored runs to repeat.
        passed: It is done once the runs are known to hold, and never otherwise.
        verdict: None until the check has ended.
        old_names: For a model that has renamed its outputs, the stored name of each.
    """

    matches: list[Match]
    samples: list[StoredRun]
    passed: Future[None] = field(default_factory=Future)
    repeats: list[Outputs] = field(default_factory=list)
    """Of the sample that was repeated last."""
    runs: int = 0
    verdict: Verdict | None = None
    old_names: dict[str, str] = field(default_factory=dict)

    @property
    def match(self) -> Match:
        return self.matches[0]

    def _repeat(self, dispatcher: Dispatcher, sample: StoredRun) -> Waits[Outputs]:
        subject = self.match.subject

        def task() -> Batch:
            dispatcher.sink.prepare(subject)
            model = copy.copy(subject.model)
            if isinstance(model, FolderModel):
                model.result_files = None  # They must stay those of the stored run.
            isolated = IsolatedModel(model) if model.runs_user_code and not model.in_rank else model
            return Batch(isolated, StreamId(subject.key, CHECK), self.runs, sample.x, None)

        for _ in range(_ATTEMPTS):
            try:
                runs: Runs = yield dispatcher.task(task, cores=subject.model.cores_per_run)
            except BrokenExecutor:
                raise ModelError(
                    "a worker process ended during the spot check. Run the study again"
                ) from None
            self.runs += 1
            if not runs.failures:
                return outputs_of(runs)
        raise RunFailed(*runs.failures.values())

    def _judge(self, dispatcher: Dispatcher, sample: StoredRun) -> Waits[Verdict]:
        self.repeats = [(yield from self._repeat(dispatcher, sample))]
        names = {name: name for name in self.repeats[0]}
        if self.match.is_declared and not self.match.entry.readers and names.keys() != sample.outputs.keys():
            found = sample.old_names(self.repeats[0])
            if new := [name for name, old in found.items() if old is None]:
                return Verdict(f"it gives {new[0]}, which the stored runs do not have")
            names = self.old_names = {name: str(old) for name, old in found.items()}
        while True:
            repeats = [{names.get(name, name): one for name, one in run.items()} for run in self.repeats]
            if verdict := sample.verdict(repeats, self.match.simulation.noise):
                return verdict
            self.repeats.append((yield from self._repeat(dispatcher, sample)))

    def run(self, dispatcher: Dispatcher, revision: int) -> Waits[None]:
        """Repeat the samples. If they hold, record that. If not, no more runs start.

        Args:
            revision: That of the study.
        """
        match = self.match
        noise: dict[str, float] = {}
        try:
            for sample in self.samples:
                if (verdict := (yield from self._judge(dispatcher, sample))).difference:
                    break
                noise |= verdict.noise
        except RunFailed as failure:
            if dispatcher.stopping:
                return
            raise ModelError(
                f"{match.entry.title}: a stored run fails when it is repeated, so nothing shows that the "
                "stored runs still hold. Mend the cause, or trust them with --no-spot-check. The failure:\n"
                f"{failure}"
            ) from None
        self.verdict, simulation = verdict, match.simulation
        if verdict.difference or self.old_names:
            dispatcher.draining = True
            if not match.is_declared:
                refuted = simulation.revised(is_refuted=True, refutations=simulation.refutations + 1)
                dispatcher.sink.unsaved.add_simulation(refuted)
            return
        changes = {"checks": simulation.checks + 1, "noise": simulation.noise | noise, "confirmed": revision}
        dispatcher.sink.unsaved.add_simulation(match.accepted.revised(**changes))
        for one in self.matches:
            dispatcher.release(one.entry.key)
        self.passed.set_result(None)

    def successor(self, matcher: Matcher) -> Simulation:
        """What the model is now: an earlier simulation that gave the repeat's values, or else a new one."""
        match, x = self.match, self.samples[0].x
        entry, model = match.entry, match.subject.model
        for rival in matcher.alike(entry, model) if len(self.samples) == 1 and not self.old_names else ():
            for translation in matcher.translations(entry, model, rival.key) if rival.is_refuted else ():
                if translation.source.question_key != entry.question_key:
                    continue
                found = Recall([runs for _, runs in matcher.records[translation.source.key].all_runs()]).at(x)
                if found and not found.failures:
                    verdict = StoredRun.of(found, 0).verdict(self.repeats, rival.noise)
                    if verdict and not verdict.difference:
                        return rival.revised(is_refuted=False)
        new = matcher.new_simulation(entry, model)
        return replace(new, ledger=match.accepted.ledger, is_declared=True) if self.old_names else new
