"""Records to prompts to results: extraction, tool calls and evaluation."""
