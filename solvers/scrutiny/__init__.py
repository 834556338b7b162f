"""What holds of any solver's result because of its runs alone: what they show, and what they cannot.

- `wild_runs` finds absurd values before a fit, and `bounds` the limits that an output plainly keeps.
- `blind_spots` measures what a designed table cannot show, and `failures` the region where a model fails.
- `heavy_tails` finds moments that do not exist.
- `review` puts all that into a result's intervals, verdict and notes.
"""
