"""A grammar and a vocabulary, turned into token masks."""
