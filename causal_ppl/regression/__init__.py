"""Least squares, logistic regression and splines on arrays, for the scores, the checks and the effects alike."""
