"""The loops of the learner, compiled by Numba."""
