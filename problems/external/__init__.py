"""Any program as a model.

`command_model` is the model that a study file names. `folder_model` is the part that OpenFOAM models share:
a scratch folder for each run, and retries. In a run, `template` and `placeholders` fill the folder,
`process` runs under `reaper` what `programs` found, `outputs` and `positions` read the results, and
`leftovers` keeps or removes the folder. `launcher` names the variables of MPI that a program must not get.
"""
