"""What is studied: input distributions, models, and the built-in problems.

`inputs` describes distributions, `model` is the interface of every kind of model, `python_model`
loads a user's function, and `catalog` names the built-in problems and the kinds of model.
"""
