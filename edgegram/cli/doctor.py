"""`edgegram doctor`: what this machine offers, and which models fit."""

from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app

app = new_app()


@command(app, examples=["edgegram doctor"])
def doctor() -> None:
    """Show CPU features, back end, threads, memory, which models fit, and their formats."""
    from edgegram.models import known_models
    from edgegram.runtime import diagnosis

    print_columns(diagnosis.describe_machine())
    print()
    heading = ("MODEL", f"MEMORY AT {diagnosis.CONTEXT_TOKENS} TOKENS", "FITS", "FORMAT")
    rows = [
        (entry.name, *diagnosis.describe_fit(entry), diagnosis.describe_format(entry))
        for entry in known_models()
    ]
    print_columns([heading, *rows])
