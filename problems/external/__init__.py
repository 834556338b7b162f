"""External programs as models.

`command_model` is the model that a study file names, and `folder_model` is the part of it that OpenFOAM
shares: a scratch folder per run, and retries. `placeholders` and `template` fill the folder, `programs`
finds what to run, `process` runs it under `supervisor`, and `outputs` reads the results with the help of
`numbers`, `tables` and `positions`. `leftovers` keeps or removes the folder.
"""
