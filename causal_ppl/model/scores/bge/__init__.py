"""BGe, the linear Gaussian score."""
