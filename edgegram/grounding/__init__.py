"""From a field and a record to a value with its evidence."""
