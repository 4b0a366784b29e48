"""Whether the answers are right: labelled tasks, everyday cases and validity."""
