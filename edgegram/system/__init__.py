"""The machine and its files. It knows nothing of grammars or models."""
