"""Rebuilds what extraction has learned: the scorer's weights and the adapter."""
