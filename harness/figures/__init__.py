"""Figures of an analysis. Each function draws on the matplotlib axes that it is given.

`convergence` draws quantities against cost and against a setting, `sensitivity` the Sobol indices and the
terms, `output` one fit's density and predictions and the failed runs, `fields` all that runs along a field,
and `across_problems` several problems at once. `calibration` draws a posterior. `style` holds the solvers'
colours and what all axes share.
"""

from harness.figures.across_problems import plot_cost_by_dimension, plot_errors_by_problem
from harness.figures.convergence import plot_chance, plot_convergence, plot_sweep
from harness.figures.fields import (
    plot_field,
    plot_field_by_solver,
    plot_field_error,
    plot_field_sobol,
    plot_field_std,
)
from harness.figures.output import plot_density, plot_failures, plot_held_out
from harness.figures.sensitivity import (
    plot_coefficients,
    plot_picks,
    plot_sobol,
    plot_spectrum,
    plot_terms_per_input,
)

__all__ = [
    "plot_chance",
    "plot_coefficients",
    "plot_convergence",
    "plot_cost_by_dimension",
    "plot_density",
    "plot_errors_by_problem",
    "plot_failures",
    "plot_field",
    "plot_field_by_solver",
    "plot_field_error",
    "plot_field_sobol",
    "plot_field_std",
    "plot_held_out",
    "plot_picks",
    "plot_sobol",
    "plot_spectrum",
    "plot_sweep",
    "plot_terms_per_input",
]
