"""GBNF, JSON Schema, regexes and shorthand, turned into one immutable `Grammar`."""
