"""Built-in analytic problems, one to a file, each with its source and reference values."""

BENCHMARKS = {
    "wing_weight": "problems.benchmarks.wing_weight:WingWeight",
    "beam": "problems.benchmarks.beam:Beam",
    "toy_linear": "problems.benchmarks.toys:ToyLinear",
    "toy_quadratic": "problems.benchmarks.toys:ToyQuadratic",
    "ishigami": "problems.benchmarks.ishigami:Ishigami",
    "corner_peak": "problems.benchmarks.corner_peak:CornerPeak",
    "oscillator": "problems.benchmarks.oscillator:Oscillator",
    "diffusion": "problems.benchmarks.diffusion:Diffusion",
    "resistor_network": "problems.benchmarks.resistor_network:ResistorNetwork",
    "borehole": "problems.benchmarks.borehole:Borehole",
    "piston": "problems.benchmarks.piston:Piston",
    "otl_circuit": "problems.benchmarks.otl_circuit:OtlCircuit",
    "sobol_g": "problems.benchmarks.sobol_g:SobolG",
    "morris": "problems.benchmarks.morris:Morris",
}
