"""Writes rules as GBNF that llama.cpp loads: flatten, adapt, print."""

from edgegram.grammar.export.adapt import adapt
from edgegram.grammar.export.flatten import flatten
from edgegram.grammar.export.printer import print_rules
from edgegram.grammar.ir import Rules


def to_gbnf(rules: Rules) -> str:
    """Raises `GrammarError`, with the keyword or rule at fault, for what GBNF cannot express."""
    return print_rules(adapt(flatten(rules)))
