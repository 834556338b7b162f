"""An OpenFOAM case as a model.

- The model: `settings` has the study file's keys, `procedure` fills in their defaults from `allrun`, and
  `model` runs the `steps` in the `installation`, from a `warm_start` where `trials` show that it may.
- The case: `case` reads the user's folder, `entries` and `sweeps` edit its dictionaries, and `survey`
  proposes inputs and outputs.
- The mesh: `mesh` reads and checks it, `morphing` defines deformations, `morphed_mesh` applies them, and
  `cuts` slices it.
- The results: `reading` judges a solve by its `logs`, and takes `outputs` from `function_objects` or the
  `solution`. `sampled_rows` orders fields, and `field_writing` writes statistics back.

Only `foam_files` imports foamlib, and only to read a mesh or a solution.
"""
