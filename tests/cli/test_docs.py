"""The docs are true.

`sh` blocks run, in order, in one empty folder for each page; so do `python` blocks that follow
`<!-- run -->`. A `json` or `text` block right after one is its output, with the default model.
In `bash` blocks, which must not run, every `edgegram` command is at least parsed.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import typer

from edgegram.cli.app import COMMANDS, load_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
BLOCK = re.compile(r"^(<!-- run -->\n)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
NEEDS = re.compile(r"<!-- needs (\w+) -->\n```sh\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CONFIDENCE = re.compile(r'(?<="confidence":)[\d.]+')


def name(page):
    return str(page.relative_to(ROOT))


def scripts(page):
    """Each with the output that the page shows for it, if any."""
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        marked, language, code = block.groups()
        after = BLOCK.match(text, block.end() + 2)
        shown = after[3] if after and after[2] in ("json", "text") else None
        if language == "sh":
            yield code, shown
        elif marked and language == "python":
            yield f"{shlex.quote(sys.executable)} -c {shlex.quote(code)}", shown


def assert_shows(shown, printed):
    """Confidences differ a little between CPUs, and a page rounds them."""
    (text, numbers), (expected_text, expected) = (
        (CONFIDENCE.sub("", each), [float(x) for x in CONFIDENCE.findall(each)])
        for each in (printed, shown)
    )
    assert text == expected_text
    assert numbers == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("page", [page for page in PAGES if any(scripts(page))], ids=name)
def test_the_commands_run_and_print_what_is_shown(shell, page, tuned_engine):
    optional = {code: tool for tool, code in NEEDS.findall(page.read_text("utf-8"))}
    missing = []
    for script, shown in scripts(page):
        if script in optional and shell.run(f"command -v {optional[script]}").status:
            missing.append(optional[script])
            continue
        outcome = shell.run(f"unset EDGEGRAM_MODEL\n{script}" if shown else script)
        assert outcome.status == 0, f"{script}\n{outcome.err}"
        if shown:
            assert_shows(shown, outcome.out)
    if missing:
        pytest.skip(f"ran all but the blocks that need {', '.join(missing)}")


def invocations(code):
    for line in code.replace("\\\n", " ").splitlines():
        if re.search(rf"edgegram ({'|'.join(COMMANDS)})\b|^edgegram ", line):
            lexer = shlex.shlex(re.sub(r"\d>", ">", line), posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = None
            for word in [*lexer, ";"]:
                if word and set(word) <= set("();<>|&"):
                    if words and not words[0].startswith("-"):
                        yield words
                    words = None
                elif words is not None:
                    words.append(word)
                elif re.fullmatch(r"(.*/bin/)?edgegram", word):
                    words = []


def parse(words):
    assert words[0] in COMMANDS
    command, arguments = load_command(words[0]), words[1:]
    if hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    _, extra, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    assert not extra


def test_the_commands_that_cannot_run_here_parse():
    found = [
        words
        for page in PAGES
        for _, language, code in BLOCK.findall(page.read_text("utf-8"))
        if language in ("bash", "ini")
        for words in invocations(code)
    ]
    assert len(found) > 20
    for words in found:
        parse(words)


def test_a_wrong_flag_would_be_noticed():
    [words] = invocations("cat a | edgegram extract -s 'a|b' --line 2>&1 | jq .")
    with pytest.raises(typer.TyperException, match="--line"):
        parse(words)


def test_the_reference_is_current():
    page = REFERENCE["PAGE"].read_text("utf-8")
    assert page == REFERENCE["reference"](), "run: python scripts/write_reference.py"


def test_every_command_has_help_with_examples():
    for words, command in REFERENCE["commands"]():
        assert command.help
        assert words in command.epilog


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
