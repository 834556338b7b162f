"""The three laminar flows of Petrou (2025), chapter 4, on OpenFOAM.

Each has a module with the `model` section that a user would write, and a case in cases/. `flow_case` holds
what they share.
"""

FLOWS = {
    "naca0012": "problems.flows.naca0012:Naca0012",
    "bifurcation": "problems.flows.bifurcation:Bifurcation",
    "s_bend": "problems.flows.s_bend:SBend",
}
