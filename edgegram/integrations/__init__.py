"""edgegram's matcher inside other libraries."""
