"""Running a user's function in a process of its own, where a crash or a hang is only a failed run."""

import time
from concurrent.futures import BrokenExecutor

from harness.execution import signals
from harness.execution.backends.local import exit_status, model_process, release
from harness.execution.evaluation import call
from harness.storage.runs import CRASHED
from problems.model import Array, Model, ModelError, RunFailed


class IsolatedModel(Model):
    """A model that runs another in the `model_process`, and enforces its timeout."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.vectorised = model.vectorised

    def fingerprint(self) -> dict[str, str]:
        return self.model.fingerprint()

    def load(self) -> None:
        try:
            with signals.interruptible():
                model_process.submit(self.model.load).result()
        except BrokenExecutor as error:
            time.sleep(signals.KILL_GRACE)
            if signals.received():
                raise signals.Interrupted from None
            raise ModelError(
                f"loading the model ended its process with {exit_status(error)[1]}. "
                "If it needs the job's MPI, set model.in_rank = true"
            ) from None

    def run(self, x: Array, label: str) -> object:
        timeout = self.model.timeout and self.model.timeout * (len(x) if self.vectorised else 1)
        try:
            if timeout:
                # Starting a process is no part of the run's time.
                model_process.submit(self.model.load).result()
            return model_process.submit(call, self.model, x, label).result(timeout)
        except TimeoutError:
            release()
            raise RunFailed(f"timed out after {self.model.timeout:g} s") from None
        except BrokenExecutor as error:
            code, words = exit_status(error)
            if code and -code in signals.KILLS:
                time.sleep(signals.KILL_GRACE)
            raise RunFailed(f"{CRASHED}: the model ended its process with {words}") from None
        except signals.Interrupted:
            release()
            if signals.received():
                raise
            time.sleep(signals.KILL_GRACE)
            raise RunFailed(f"{CRASHED}: the model's process was told to stop") from None
