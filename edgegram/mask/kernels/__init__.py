"""The jitted matcher."""
