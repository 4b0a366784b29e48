"""Records in and results out: readers, writers, and jobs that can be resumed."""
