"""Using the runs that a results folder holds, and only while they hold.

- `matching` finds each problem's simulation among the stored ones, and so its keys.
- `spot_check` judges the repeat of a stored run, where nothing else shows that the model is as it was.
- `translation` gives an earlier problem's runs the inputs and outputs of the present one.
- `inheritance` starts a new problem's streams with those runs, and `recall` finds a run by its point.
"""
