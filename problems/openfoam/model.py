"""An OpenFOAM case as a model: the mesh and the nominal solution once, then a solve per run."""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from problems.arguments import Arguments
from problems.external.folder_model import FolderModel, described, folder_at, make_once
from problems.external.outputs import Outputs, check_names, positions_name
from problems.external.placeholders import Values, fill
from problems.external.process import Workspace, log_tails
from problems.external.template import copy_contents
from problems.model import HasMedian, Model, ModelError, RunFailed, nominal_point
from problems.openfoam import warm_start
from problems.openfoam.case import MESH, Case, time_folders
from problems.openfoam.entries import set_entries
from problems.openfoam.foam_files import require_foamlib
from problems.openfoam.function_objects import FunctionOutput
from problems.openfoam.installation import find_installation
from problems.openfoam.logs import Solve
from problems.openfoam.mesh import Mesh, write_points
from problems.openfoam.morphed_mesh import MorphedMesh
from problems.openfoam.procedure import Procedure
from problems.openfoam.settings import CaseSettings
from problems.openfoam.steps import check_cells, mesh_stamp, run_step
from problems.tables.numbers import Unreadable
from problems.usage.uses import Use

_SHARED_TIMEOUTS, _LEAST_SHARED_SECONDS = 20, 60
"""Meshing and the nominal solve get this multiple of `timeout`, which may suit only warm-started runs."""

_loaded: dict[Path, MorphedMesh] = {}
"""The morphed meshes that this process has read, by model folder. They are too large to pickle per task."""


class OpenFoamSettings(CaseSettings):
    """The `model` section that has the key `openfoam`."""

    def build(self, names: Arguments | Sequence[str], folder: Path) -> Model:
        return OpenFoamModel(self, names, folder)


class OpenFoamModel(FolderModel):
    """A model that solves a copy of an OpenFOAM case for each run.

    `prepare` makes the mesh, embeds it in the morphing boxes, and solves the nominal point for warm starts.

    Attributes:
        boxes: The morphing boxes, by name.
    """

    outputs: dict[str, FunctionOutput]

    def __init__(self, settings: CaseSettings, names: Arguments | Sequence[str], folder: Path) -> None:
        require_foamlib()
        chosen = settings.installation and folder_at(settings.installation, folder, "installation")
        self.installation = find_installation(chosen or None)
        super().__init__(settings, names, folder)
        self.outputs, self.boxes = settings.outputs, settings.morph
        check_names(self.outputs)
        case = Case(folder_at(settings.openfoam, folder, "openfoam"), self.template, settings.exclude)
        self.start = case.start
        for name, table in settings.entries.items():
            set_entries(self.template, case.name_in_runs(name), table, self.names)
        self.procedure = Procedure.of(settings, case, self.programs, self.names)
        arguments = [word for step in self.procedure.mesh + self.procedure.steps for word in step]
        self._check_inputs_are_used(arguments, "model.steps", implicit=settings.own_inputs())
        self.warm_starts = self.procedure.warm_start
        self._foresee_uses()

    def _is_followed(self, use: Use) -> bool:
        """OpenFOAM's libraries are many and large, and change with the solver, which the fingerprint has."""
        is_library = ".so" in use.name and Path(use.name).is_relative_to(self.installation.programs.parent)
        return not is_library and super()._is_followed(use)

    def set_inputs(self, inputs: Mapping[str, HasMedian]) -> None:
        super().set_inputs(inputs)
        try:
            self.nominal = self.values_at(nominal_point(inputs))
        except RunFailed as failure:
            raise ModelError(f"at the inputs' medians, {failure}") from None

    def fingerprint(self) -> dict[str, str]:
        return {
            **super().fingerprint(),
            **self.procedure.fingerprint(self.programs),
            "morphing boxes": described(self.boxes),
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
        if self.procedure.warm_start:
            make_once(self.home / "nominal", self._make_nominal)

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

    def _shared_work(self, label: str, title: str, work: Callable[[Workspace], None]) -> None:
        """Do work that all runs depend on, at the nominal point. Its failure stops the study."""
        seconds = self.timeout and max(_SHARED_TIMEOUTS * self.timeout, _LEAST_SHARED_SECONDS)
        try:
            self._with_retries(label, self.nominal, work, seconds)
        except RunFailed as failure:
            raise ModelError(f"{title} failed: {failure}") from None

    def _make_case(self, target: Path) -> None:
        """Write the case that runs start from: meshed, if they share a mesh, and with its placeholders."""
        self.template.copy_to(target)
        if self.procedure.remesh:
            return

        def work(workspace: Workspace) -> None:
            copy_contents(target, workspace.folder)
            self.template.fill_in(workspace.folder, self.nominal)
            for step in self.procedure.mesh:
                run_step(workspace, step, self.nominal)
            if mesh_stamp(workspace.folder):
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

    def _make_nominal(self, target: Path) -> None:
        """Solve from the case's own initial fields. The solved case is kept for the user to look at."""

        def work(workspace: Workspace) -> None:
            solve, same_mesh = self._solve(workspace, self.nominal, warm=False)
            for name in self.outputs:
                self._read(workspace.folder, name)
            if len(time_folders(workspace.folder)) < 2 and any(workspace.folder.glob("processor*")):
                run_step(workspace, ["reconstructPar", "-latestTime"], {})
            for name in ("fields", "case"):
                (target / name).mkdir(exist_ok=True)
            if solve and same_mesh and len(times := time_folders(workspace.folder)) > 1:
                start = self.home / "case" / self.start
                warm_start.save_fields(times[-1], start, solve.solved_fields(), target / "fields")
            self.secrets.hide_in_folder(workspace.folder)
            copy_contents(workspace.folder, target / "case")

        self._shared_work("nominal", "the nominal run", work)

    def _simulate(self, workspace: Workspace, values: Values) -> None:
        self._solve(workspace, values, self.procedure.warm_start)

    def _solve(self, workspace: Workspace, values: Values, warm: bool) -> tuple[Solve | None, bool]:
        """Run the steps at a point. Returns the checked solve, and whether they left the mesh unchanged."""
        copy_contents(self.home / "case", workspace.folder)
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
            run_step(workspace, step, values)
            if (stamp := mesh_stamp(workspace.folder)) != checked_mesh:
                if self.boxes:
                    raise ModelError(
                        f"model.steps: {Path(step[0]).name} rewrites the deformed mesh. Mesh in model.mesh"
                    )
                check_cells(workspace)
                checked_mesh = stamp
        return Solve.checked(workspace.folder, self.procedure.converged), checked_mesh == first_mesh

    def _files_read(self, folder: Path, name: str) -> list[Path]:
        output = self.outputs[name]
        tables = [path for one in output.functions() for path in _files_in(folder / "postProcessing" / one)]
        on_faces = output.is_field and output.at is None and any(path.suffix == ".raw" for path in tables)
        return tables + _files_in(folder / MESH) if on_faces else tables

    def _result_files(self, folder: Path) -> tuple[list[Path], dict[Path, bytes]]:
        """The rows of a sampled surface are matched with the mesh's faces, so they need the mesh."""
        tables = _files_in(folder / "postProcessing")
        mesh = _files_in(folder / MESH) if any(path.suffix == ".raw" for path in tables) else []
        solve = Solve.checked(folder, self.procedure.converged)
        return tables + mesh, {solve.log: solve.end.encode()} if solve else {}

    def _read(self, folder: Path, name: str) -> Outputs:
        output, solve = self.outputs[name], Solve.checked(folder, self.procedure.converged)
        last_iteration = solve.last_time if solve and self.procedure.converged else None
        mesh_varies = bool(self.boxes) or self.procedure.remesh
        try:
            if output.is_field:
                return output.curve(folder, last_iteration, mesh_varies).named(name)
            return {name: output.read(folder, last_iteration)}
        except Unreadable as error:
            raise RunFailed(f"output {name}: {error}{log_tails(solve.log) if solve else ''}") from None


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]
