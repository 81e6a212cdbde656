"""Posterior draws of a causal effect.

A drawn graph is trusted for the order of the columns, and not for the edges that it lacks: a weak effect or a weak
confounder seldom earns an edge. `question` reads what was asked, `order` doubts which end comes first, `plans` says
what each draw adjusts for, `sample` fits those regressions, and `g_formula` turns them into the effect. `analysis`
runs the steps.
"""
