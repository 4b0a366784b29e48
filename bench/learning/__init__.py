"""Learned jobs against `extract` and classic learners."""
