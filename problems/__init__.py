"""What is studied: input distributions, models, and the built-in problems.

`inputs` describes distributions, `model` is the interface of every kind of model, `python_model`
loads a user's function, `external` runs any program and `openfoam` a case, whose mesh `morphing` deforms.
`benchmarks` and `flows` hold the built-in problems, and `catalog` names them and the kinds of model.
"""
