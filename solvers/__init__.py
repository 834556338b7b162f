"""The mathematics: bases, index sets, designs, regression, adaptive methods, and the expansion.

Nothing here knows of models, files or processes. `solver` has the interface, `catalog` names the
solvers, and `result` is what each of them returns. `auto` is the default solver, and `fields` fits
outputs of many components. `space` is the inputs' law, made of `marginals` and a `copula`. An `expansion` has
its own statistics, which `joint_statistics` replaces under correlation, and a `predictor` evaluates it.
"""
