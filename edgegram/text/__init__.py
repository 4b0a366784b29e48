"""A record as words and spans, and the numbers and dates in it. It knows no model or schema."""
