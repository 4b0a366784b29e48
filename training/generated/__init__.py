"""Seeded generators for what the corpus lacks. Their templates are model-written."""

import random
from collections.abc import Callable

from training.corpus import Group
from training.generated import documents, logs, printed, requests, reshaped, wishes

GENERATORS: dict[str, Callable[[random.Random], Group]] = {
    "generated logs": logs.log_lines,
    "generated forms": documents.forms,
    "generated invoices": documents.invoices,
    "generated rosters": documents.rosters,
    "generated lists": documents.lists_with_exceptions,
    "generated intents": requests.intents,
    "generated translations": requests.in_other_languages,
    "generated tools": requests.tool_calls,
    "generated steps": requests.steps,
    "generated topics": reshaped.topics,
    "generated many": reshaped.many,
    "generated paragraphs": reshaped.paragraphs,
    "generated writing": reshaped.writing,
}
# Only the second round of training has these.
LATER_GENERATORS: dict[str, Callable[[random.Random], Group]] = {
    "generated papers": printed.papers,
    "generated wishes": wishes.wishes,
    "generated wrapped": reshaped.wrapped,
    "generated described": reshaped.described,
}
