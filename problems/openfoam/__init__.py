"""An OpenFOAM case as a model.

- The model: `settings` has the study file's keys, `procedure` fills in their defaults, and `model` runs the
  `steps` in the `installation`, from a `warm_start` where it can.
- The case: `case` reads the user's folder, and `entries` edits its dictionaries.
- The mesh: `mesh` reads and checks it, `morphing` defines deformations, and `morphed_mesh` applies them.
- The results: `logs` checks convergence, `function_objects` reads outputs, and `sampled_rows` orders fields.

Only `foam_files` imports foamlib, and only to read a mesh or a solution.
"""
