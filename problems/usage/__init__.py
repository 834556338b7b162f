"""What a model's runs use beyond its fingerprint, so that a change to it cannot go unnoticed.

`uses` names such things and their states, `ledger` records them as runs are made, `meaning` digests source
files without their comments, and `secrets` keeps the values of `model.environment` out of what is stored.
"""
