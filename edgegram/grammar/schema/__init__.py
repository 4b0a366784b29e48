"""JSON Schema to grammar rules.

`reader` makes a formula of the schema, `solver` a union of shapes of each formula, `emptiness`
finds those that have a value, and `emitter` writes them as rules.
"""

from edgegram.grammar.schema.compiler import CompiledSchema, as_schema, compile_schema
from edgegram.grammar.schema.validation import validate

__all__ = ["CompiledSchema", "as_schema", "compile_schema", "validate"]
