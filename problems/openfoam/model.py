"""An OpenFOAM case as a model: the mesh and the nominal solution once, then a solve per run."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from problems.arguments import Arguments
from problems.external.folder_model import FolderModel, Readings, described, folder_at, make_once
from problems.external.outputs import Outputs, check_names, positions_name
from problems.external.placeholders import Values, fill
from problems.external.process import Workspace
from problems.external.template import copy_contents
from problems.model import Array, HasMedian, Model, ModelError, RunFailed, nominal_point
from problems.openfoam import warm_start
from problems.openfoam.allrun import ALLRUN
from problems.openfoam.case import MESH, Case, time_folders
from problems.openfoam.entries import set_entries
from problems.openfoam.foam_files import require_foamlib
from problems.openfoam.installation import find_installation
from problems.openfoam.logs import Solve
from problems.openfoam.mesh import Mesh, write_points
from problems.openfoam.morphed_mesh import MorphedMesh
from problems.openfoam.outputs import CaseOutput
from problems.openfoam.procedure import Procedure, scripts_of
from problems.openfoam.reading import CaseReader
from problems.openfoam.settings import SETTLED, CaseSettings
from problems.openfoam.steps import check_cells, mesh_stamp, reconstruct, run_script, run_step, stage_original
from problems.openfoam.sweeps import swept_entries
from problems.openfoam.trials import Edit, is_entry_read, warm_start_holds
from problems.usage.uses import Use

_SHARED_TIMEOUTS, _LEAST_SHARED_SECONDS = 20, 60
"""Meshing and the nominal solve get this multiple of `timeout`, which may suit only warm-started runs."""

_loaded: dict[Path, MorphedMesh] = {}
"""The morphed meshes that this process has read, by model folder. They are too large to pickle per task."""


class OpenFoamSettings(CaseSettings):
    """The `model` section that has the key `openfoam`."""

    def build(self, names: Arguments | Sequence[str], folder: Path) -> Model:
        return OpenFoamModel(self, names, folder)

    def swept(self, folder: Path) -> list[tuple[dict[str, Any], Self]]:
        found = swept_entries(self.entries, folder_at(self.openfoam, folder, "openfoam"))
        return [(values, self.model_copy(update={"entries": entries})) for values, entries in found]


class OpenFoamModel(FolderModel):
    """A model that solves a copy of an OpenFOAM case for each run.

    `prepare` makes the mesh, embeds it in the morphing boxes, and solves the nominal point if runs may start
    from it or outputs are read from fields.

    Attributes:
        boxes: The morphing boxes, by name.
    """

    outputs: dict[str, CaseOutput]

    def __init__(self, settings: CaseSettings, names: Arguments | Sequence[str], folder: Path) -> None:
        require_foamlib()
        chosen = settings.installation and folder_at(settings.installation, folder, "installation")
        self.installation = find_installation(chosen or None)
        super().__init__(settings, names, folder)
        self.outputs, self.boxes = settings.outputs, settings.morph
        check_names(self.outputs)
        case = Case(folder_at(settings.openfoam, folder, "openfoam"), self.template, settings.exclude)
        case.start_from_original(scripts_of(settings, case), settings.entries)
        self.start, self._from_original = case.start, case.from_original
        self._new_entries = [
            (case.name_in_runs(name), keys)
            for name, table in settings.entries.items()
            for keys in set_entries(self.template, case.name_in_runs(name), table, self.names)
        ]
        self.procedure = Procedure.of(settings, case, self.programs, self.names)
        arguments = [word for step in self.procedure.mesh + self.procedure.steps for word in step]
        self._check_inputs_are_used(arguments, "model.steps", implicit=settings.own_inputs())
        self.warm_starts, self._trusts_warm_start = self.procedure.warm_start, bool(settings.warm_start)
        self._reader = CaseReader.of(settings, case, self.procedure)
        self._foresee_uses()

    def _is_followed(self, use: Use) -> bool:
        """OpenFOAM's libraries are many and large, and change with the solver, which the fingerprint has."""
        is_library = ".so" in use.name and Path(use.name).is_relative_to(self.installation.programs.parent)
        return not is_library and super()._is_followed(use)

    def set_inputs(self, inputs: Mapping[str, HasMedian]) -> None:
        super().set_inputs(inputs)
        medians = nominal_point(inputs)
        try:
            self.nominal = self.values_at(medians)
        except RunFailed as failure:
            raise ModelError(f"at the inputs' medians, {failure}") from None
        self._medians = dict(zip(inputs, medians.tolist(), strict=True))
        self._moved = {
            name: _off_median(one, upwards=not d % 2) for d, (name, one) in enumerate(inputs.items())
        }

    def moved_one_by_one(self) -> Iterator[tuple[str, Values]]:
        """For each input that a placeholder takes, the values where it alone is off its median."""
        morphing = {one for name, box in self.boxes.items() for one in box.input_names(name)}
        for name in (name for name in self._medians if name not in morphing):
            x = np.array([*(self._medians | {name: self._moved[name]}).values()])
            values = self.values_at(x)
            if any(
                not np.array_equal(values[one], self.nominal[one]) for one in self.taken() if one in values
            ):
                yield name, values

    def fingerprint(self) -> dict[str, str]:
        return {
            **super().fingerprint(),
            **self.procedure.fingerprint(self.programs),
            "morphing boxes": described(self.boxes),
            **({} if self._reader.settled == SETTLED else {"settled": str(self._reader.settled)}),
        }

    def axes(self) -> dict[str, str]:
        own = {name: one for name, one in self.outputs.items() if one.along is not None and one.at is None}
        return {name: positions_name(name, one.along) for name, one in own.items()}

    def meanings(self) -> dict[str, str]:
        """The size of a box's displacements belongs to the inputs' distribution."""
        geometry = {
            name: box.model_copy(update={"std": dict.fromkeys(box.stds, 1.0), "limit": None})
            for name, box in self.boxes.items()
        }
        return super().meanings() | {"morphing boxes": described(geometry)}

    def _inherited_environment(self) -> dict[str, str]:
        return self.installation.environment(super()._inherited_environment())

    def _scratch_folder(self) -> Path:
        folder = super()._scratch_folder()
        if re.search(r"""[\s"']""", str(folder.resolve())):
            raise ModelError(f"model.scratch: OpenFOAM cannot run in {folder}, for its spaces or quotes")
        return folder

    def prepare(self, folder: Path) -> None:
        self.home = folder.absolute()
        _loaded.pop(self.home, None)
        make_once(self.home / "case", self._make_case)
        if self.boxes:
            make_once(self.home / "morphing", lambda to: MorphedMesh.of(self.mesh(), self.boxes).save(to))
        if self._new_entries:
            make_once(self.home / "new_entries", lambda _: self._check_new_entries())
        if self.procedure.warm_start or self._reader.reads_fields:
            make_once(self.home / "nominal", self._make_nominal)
        if self.procedure.warm_start and not self._trusts_warm_start:
            make_once(self.home / "warm_trial", self._try_warm_start)
            self.warm_starts = (self.home / "warm_trial/holds").exists()

    def mesh(self) -> Mesh:
        """The undeformed mesh. Call `prepare` first."""
        return Mesh.read(self.home / "case" / MESH)

    def morphed_mesh(self) -> MorphedMesh:
        """The mesh embedded in the morphing boxes. Call `prepare` first."""
        if self.home not in _loaded:
            _loaded[self.home] = MorphedMesh.load(self.home / "morphing", self.boxes)
        return _loaded[self.home]

    def load(self) -> None:
        super().load()
        if self.boxes:
            self.morphed_mesh()

    def _shared_work[T](self, label: str, title: str, work: Callable[[Workspace], T]) -> T:
        """Do work that all runs depend on. Its failure stops the problem."""
        seconds = self.timeout and max(_SHARED_TIMEOUTS * self.timeout, _LEAST_SHARED_SECONDS)
        try:
            return self._with_retries(label, self.nominal, work, seconds)
        except RunFailed as failure:
            raise ModelError(f"{title} failed: {failure}") from None

    def _make_case(self, target: Path) -> None:
        """Write the case that runs start from: meshed, if they share a mesh, and with its placeholders."""
        self.template.copy_to(target)
        if self.procedure.remesh or not (self.procedure.mesh or mesh_stamp(target) or self.boxes):
            return

        def work(workspace: Workspace) -> None:
            copy_contents(target, workspace.folder)
            self.template.fill_in(workspace.folder, self.nominal)
            for step in self.procedure.mesh:
                self._step(workspace, step, self.nominal)
            if mesh_stamp(workspace.folder):
                if self.procedure.checks_cells or self.procedure.mesh:
                    check_cells(workspace)
            elif self.boxes:
                raise ModelError(
                    f"model.morph needs a mesh in {MESH}. Give the steps that make it in model.mesh"
                )
            self._check_meshing_left_inputs_alone(workspace.folder, target)
            uncertain = {name: (target / name).read_bytes() for name in self.template.uses}
            shutil.rmtree(target)
            (target / "meshLogs").mkdir(parents=True)
            copy_contents(workspace.folder, target)
            for log in target.glob("log.*"):
                self.secrets.hide_in_file(log)
                log.rename(target / "meshLogs" / log.name)
            for name, text in uncertain.items():
                (target / name).write_bytes(text)

        self._shared_work("mesh", "making the mesh", work)

    def _check_meshing_left_inputs_alone(self, meshed: Path, original: Path) -> None:
        if later := [path.name for path in time_folders(meshed) if path.name != self.start]:
            raise ModelError(
                f"model.mesh wrote the time folder {later[0]}, which no run would use. Add -overwrite"
            )
        for name in self.template.uses:
            expected = fill((original / name).read_bytes(), self.nominal)
            if not (meshed / name).is_file() or (meshed / name).read_bytes() != expected:
                raise ModelError(
                    f"model.mesh rewrote {name}, which holds an uncertain value. Move the step that does so "
                    "to model.steps, or set model.remesh = true"
                )

    def _check_new_entries(self) -> None:
        """OpenFOAM ignores an entry that it does not know, so a misspelt one would pass for an idle input."""
        for file, keys in self._new_entries:
            if not is_entry_read(self.trial, self.nominal, file, keys):
                raise ModelError(
                    f'model.entries."{file}".{".".join(keys)}: the file has no such entry, and OpenFOAM does '
                    "not read it when it is added. Is it misspelt, or in the wrong dictionary?"
                )

    def _make_nominal(self, target: Path) -> None:
        """Solve from the case's own initial fields. The solved case is kept for the user to look at."""

        def work(workspace: Workspace) -> None:
            same_mesh = self._solve(workspace, self.nominal, warm=False)
            solve = self._finish(workspace, whole=True)
            for name in self.outputs:
                self._reader.read(workspace.folder, name)
            for name in ("fields", "case"):
                (target / name).mkdir(exist_ok=True)
            times = time_folders(workspace.folder)
            if self.procedure.warm_start and solve and same_mesh and len(times) > 1:
                start = self.home / "case" / self.start
                warm_start.save_fields(times[-1], start, solve.solved_fields(), target / "fields")
            self.secrets.hide_in_folder(workspace.folder)
            copy_contents(workspace.folder, target / "case")

        self._shared_work("nominal", "the nominal run", work)

    def _try_warm_start(self, target: Path) -> None:
        """Leave a file `holds` if a warm and a cold run agree, with all inputs off their medians."""
        if not (fields := [one.name for one in (self.home / "nominal/fields").iterdir()]):
            return
        look = partial(self._reader.results, fields=fields)
        try:
            moved = self.values_at(np.array([*self._moved.values()]))
            nominal = look(self.home / "nominal/case")
        except RunFailed:
            return
        if warm_start_holds(self.trial, moved, nominal, look):
            (target / "holds").touch()

    def trial[T](
        self, values: Values, look: Callable[[Path], T], edits: Iterable[Edit] = (), warm: bool = False
    ) -> T | RunFailed:
        """As `trials.Trial`."""

        def work(workspace: Workspace) -> T | RunFailed:
            try:
                self._solve(workspace, values, warm, edits)
                self._finish(workspace, whole=True)
                return look(workspace.folder)
            except RunFailed as failure:
                return failure

        return self._shared_work("trial", "a trial run", work)

    def by_allrun(self) -> dict[str, Array] | RunFailed | None:
        """The nominal outputs from the case's own Allrun. None if there is none, or if runs use it anyway."""
        if not self.procedure.departs_from_allrun:
            return None

        def work(workspace: Workspace) -> dict[str, Array] | RunFailed:
            self.template.copy_to(workspace.folder)
            self.template.fill_in(workspace.folder, self.nominal)
            try:
                self._step(workspace, [f"./{ALLRUN}"], self.nominal)
                self._finish(workspace)
                return self._reader.results(workspace.folder)
            except RunFailed as failure:
                return failure

        return self._shared_work("allrun", "the case's own run", work)

    def _simulate(self, workspace: Workspace, values: Values) -> None:
        self._solve(workspace, values, self.warm_starts)
        self._finish(workspace)

    def _step(self, workspace: Workspace, step: list[str], values: Values) -> None:
        if step[0] not in self.procedure.scripts:
            run_step(workspace, step, values)
            return
        if self._from_original and (workspace.folder / "0").is_dir():
            stage_original(workspace.folder, self.procedure.scripts[step[0]])
        run_script(workspace, step, values, self.procedure.watched)

    def _solve(self, workspace: Workspace, values: Values, warm: bool, edits: Iterable[Edit] = ()) -> bool:
        """Run the steps at a point. Returns whether they left the mesh unchanged."""
        copy_contents(self.home / "case", workspace.folder)
        for edit in edits:
            edit(workspace.folder)
        self.template.fill_in(workspace.folder, values)
        if self.boxes:
            points = self.morphed_mesh().deformed(values)
            write_points(workspace.folder / MESH, points)
            if count := self.morphed_mesh().count_inverted(points):
                raise RunFailed(
                    f"the deformation inverts cells\n{count:,} of them. Lower the box's std, or set its limit"
                )
        if warm:
            warm_start.apply(self.home / "nominal/fields", workspace.folder / self.start)
        first_mesh = checked_mesh = mesh_stamp(workspace.folder)
        for step in self.procedure.steps_of_a_run:
            self._step(workspace, step, values)
            if (stamp := mesh_stamp(workspace.folder)) != checked_mesh:
                if self.boxes:
                    raise ModelError(
                        f"model.steps: {Path(step[0]).name} rewrites the deformed mesh. Mesh in model.mesh"
                    )
                if stamp and self.procedure.checks_cells:
                    check_cells(workspace)
                checked_mesh = stamp
        return checked_mesh == first_mesh

    def _finish(self, workspace: Workspace, whole: bool = False) -> Solve | None:
        """Check the solve, and write the fields that outputs need. `whole` asks for all of them."""
        solve = self._reader.solve(workspace.folder)
        if whole or self._reader.reads_fields:
            reconstruct(workspace, any(workspace.folder.glob("constant/*/polyMesh")))
        for step in self._reader.post_processing(workspace.folder):
            run_step(workspace, step, {})
        return solve

    def _files_read(self, folder: Path, name: str) -> list[Path]:
        return self._reader.files_read(folder, name)

    def _result_files(self, folder: Path) -> tuple[list[Path], dict[Path, bytes]]:
        solve = self._reader.solve(folder)
        files = self._reader.result_files(folder, self.keep_megabytes)
        return files, {solve.log: solve.end.encode()} if solve else {}

    def _read(self, folder: Path, name: str) -> Outputs:
        nominal = self.home / "nominal/case" if hasattr(self, "home") else None
        return self._reader.read(folder, name, nominal)

    def read_again(self, x: Array, names: Sequence[str], whole: Path | None = None) -> Readings | None:
        """A field that is not among the kept files may be there in a new run."""
        found = super().read_again(x, names, whole)
        of_fields = (name for name in names if any(term.field for term in self.outputs[name].terms()))
        return None if found and any(isinstance(found.get(name), RunFailed) for name in of_fields) else found


def _off_median(distribution: HasMedian, upwards: bool) -> float:
    """A value about one std from the median, or further if a discrete input has none there."""
    shares = [share if upwards else 1 - share for share in (0.84, 0.16, 0.999, 0.001)]
    values = map(distribution.quantile, shares)
    return next((value for value in values if value != distribution.median()), distribution.median())
