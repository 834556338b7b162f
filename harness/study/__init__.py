"""Study files: `reader` turns one into a `Study`, whose `plan` lists its cells."""
