"""SLURM: `scripts` writes the batch scripts from the templates here, and `submission` sends them."""
