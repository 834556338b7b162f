def command() -> None:
    """List the built-in problems, the solvers and the distributions, with their settings."""
    from pydantic import BaseModel

    from harness.cli import terminal
    from problems import catalog
    from problems.inputs.distributions import NAMED
    from solvers.catalog import SOLVERS, solver_type
    from solvers.inputs.designs import DESIGNS

    def row(name: str, kind: type[BaseModel]) -> list[str]:
        defaults = {key: one.get_default(call_default_factory=True) for key, one in kind.model_fields.items()}
        settings = (key if default is None else f"{key}={default}" for key, default in defaults.items())
        return [name, (kind.__doc__ or "").splitlines()[0], ", ".join(settings)]

    def keys(name: str) -> str:
        if name == "discrete":
            return "values, weights; or low, high"
        required = [key for key, field in NAMED[name].model_fields.items() if field.is_required()]
        return "; or ".join(", ".join(form) for form in NAMED[name].forms or [required])

    console = terminal.console()
    problems = [row(name, catalog.built_in(name)) for name in catalog.BUILT_IN]
    console.print(terminal.table(["problem", "what it is", "parameters"], problems, left=3), "")
    solvers = [row(name, solver_type(name)) for name in SOLVERS]
    console.print(terminal.table(["solver", "what it does", "settings"], solvers, left=3), "")
    console.print(terminal.table(["distribution", "keys"], [[name, keys(name)] for name in NAMED], left=2))
    console.print("Any other scipy.stats name works too, with scipy's parameters. low and high truncate.")
    console.print(f"\nDesigns: {', '.join(DESIGNS)}")
