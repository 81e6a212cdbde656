"""Posterior draws of a causal effect.

A drawn graph is trusted for the order of the columns, and not for the edges that it lacks: a weak effect or a weak
confounder seldom earns an edge. `estimand` reads what was asked, `reverse_causation` doubts which end comes first,
`covariate_selection` says what each draw adjusts for, `fitting` fits those regressions, and `g_formula` turns them into
the effect. `analysis` runs the steps.
"""
