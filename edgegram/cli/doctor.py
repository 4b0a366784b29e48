"""`edgegram doctor`: what this machine offers, and which models fit."""

from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app

app = new_app()


@command(app, examples=["edgegram doctor"])
def doctor() -> None:
    """Show CPU features, back end, threads, memory, and which models fit."""
    from edgegram.models import known_models
    from edgegram.runtime.diagnosis import CONTEXT_TOKENS, describe_fit, describe_machine

    print_columns(describe_machine())
    print()
    heading = ("MODEL", f"MEMORY AT {CONTEXT_TOKENS} TOKENS", "FITS")
    print_columns([heading, *((entry.name, *describe_fit(entry)) for entry in known_models())])
