"""Compiled code. A vector has a lane for each of 16 tokens, so weights are read as they lie."""
