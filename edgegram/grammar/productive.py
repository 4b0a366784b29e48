"""Whether a GBNF grammar matches any text at all."""

from collections import defaultdict

from edgegram.grammar import ir


def matches_something(rules: ir.Rules) -> bool:
    productive: set[str] = set()
    waiting: dict[str, set[str]] = defaultdict(set)

    def is_productive(expr: ir.Expr, rule: str) -> bool:
        match expr:
            case ir.Ref(name) if name not in productive:
                waiting[name].add(rule)
                return False
            case ir.Sequence(parts):
                return all(is_productive(part, rule) for part in parts)
            case ir.Choice(options):
                return any(is_productive(option, rule) for option in options)
            case ir.Repeat(body, least, _):
                return least == 0 or is_productive(body, rule)
            case ir.Chars(ranges):
                return any(low < 0xD800 or high > 0xDFFF for low, high in ranges)
            case ir.Graph():
                return bool(expr.accepting)
        return True

    pending = list(rules)
    while pending:
        rule = pending.pop()
        if rule not in productive and is_productive(rules[rule], rule):
            productive.add(rule)
            pending += waiting.pop(rule, ())
    return ir.ROOT in productive
