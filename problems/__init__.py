"""What is studied: input distributions, models, and the built-in problems.

`problem` joins inputs to a model. `inputs` and `truncation` describe distributions, and `random_field`,
`karhunen_loeve` and `field_inputs` make a field one input. `model` is the interface of every kind of model:
`python_model` loads a user's function through `local_modules`, `external` runs any program, and `openfoam`
a case, whose mesh `morphing` deforms. `launcher` names the variables of mpirun that a model must not inherit.
`benchmarks` and `flows` hold the built-in problems, and `catalog` names them and the kinds of model.
"""
