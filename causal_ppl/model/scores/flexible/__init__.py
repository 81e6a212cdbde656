"""`Flexible`: BGe's score, plus what curved effects and a fitted noise add to a linear Gaussian family.

`terms` holds the table with its curves, and is the plain reference for which of them a family takes. `noise` and
`levels` say what a continuous and a discrete node then gain, each in NumPy and compiled. `kernel` compiles the rest.
"""
