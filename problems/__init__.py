"""What is studied: uncertain inputs, models, and the built-in problems.

The contract is `model` (what the harness runs), `problem` (a model with its inputs), `catalog` (the names
that a study file may use) and `errors`. `random_field` and `field_inputs` turn a random field into scalar
inputs, and `arguments` turns a point into what a model is given.

    inputs/       distributions, and Karhunen-Loève modes
    tables/       reading files of rows
    usage/        what runs use beyond a model's fingerprint
    python/       a Python function as a model
    external/     any program as a model
    openfoam/     an OpenFOAM case as a model
    benchmarks/   the built-in analytic problems
    flows/        the built-in OpenFOAM problems
"""
