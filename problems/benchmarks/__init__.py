"""Built-in analytic problems, one to a file, each with its source and reference values."""

BENCHMARKS = {
    "wing_weight": "problems.benchmarks.wing_weight:WingWeight",
    "beam": "problems.benchmarks.beam:Beam",
    "toy_linear": "problems.benchmarks.toys:ToyLinear",
    "toy_quadratic": "problems.benchmarks.toys:ToyQuadratic",
    "ishigami": "problems.benchmarks.ishigami:Ishigami",
}
