"""`edgegram compile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import ConstraintOptions
from edgegram.cli.options import Model, option
from edgegram.errors import UsageError
from edgegram.records.sink import Sink, refuse_own_input

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar

app = new_app()

_INCOMPLETE = " (the rest are worked out when a text reaches them)"


@command(
    app,
    "compile",
    examples=[
        "edgegram compile -s order.json -o order.egc && edgegram extract -s order.egc mail.txt",
        "edgegram compile --grammar sql-select",
        "edgegram compile -s order.json --gbnf > order.gbnf",
    ],
)
def compile_grammar(
    *,
    constraint: ConstraintOptions,
    file: Annotated[
        str | None,
        option(
            None,
            "--out-file",
            "-o",
            metavar="FILE",
            help="Write a file for -s or --grammar to load. Default: fill the cache.",
        ),
    ] = None,
    gbnf: Annotated[
        bool, option(None, "--gbnf", help="Write GBNF that llama.cpp loads. Needs no model.")
    ] = False,
    model: Model = None,
) -> None:
    """Precompute the token masks for a model's vocabulary, and report what they cost."""
    grammar = constraint.load(narrow=not gbnf)  # the export narrows by itself, without spaces
    refuse_own_input(file, constraint.files)
    if gbnf:
        _export(grammar, file)
    else:
        _precompute(grammar, model, file)


def _export(grammar: "Grammar", file: str | None) -> None:
    text = grammar.to_gbnf()
    sink = Sink(file)
    sink.cut_to(0)
    sink.write(text.encode())
    sink.sync()
    sink.close()


def _precompute(grammar: "Grammar", model: str | None, file: str | None) -> None:
    from edgegram.mask.compiled_file import precompile
    from edgegram.mask.vocabulary import Vocabulary
    from edgegram.models import resolve

    if file == "-" or (file and Path(file).exists() and not Path(file).is_file()):
        raise UsageError(f"a compiled grammar needs a regular file, which {file} is not")
    path = resolve(model)
    refuse_own_input(file, [str(path)])
    report = precompile(grammar, Vocabulary.from_gguf(path), Path(file).resolve() if file else None)
    print_columns(
        [
            ("states", f"{report.states:,}{'' if report.complete else _INCOMPLETE}"),
            ("size", f"{report.size / 1000:,.0f} kB"),
            ("time", f"{report.seconds:.3f} s"),
        ]
    )
    if report.costliest:
        print("costliest rules")
        print_columns([(f"{seconds * 1000:8.1f} ms", rule) for rule, seconds in report.costliest])
