"""What the benchmarks share: the data, the peer's prompt, and tables in the docs."""

import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgegram.system import hardware

ROOT = Path(__file__).resolve().parents[1]
REPORTS = ROOT / "docs" / "benchmarks"
PEER_INSTRUCTION = (
    "Extract the fields from the text as JSON that matches this schema. "
    "Use null when a field is absent."
)


@dataclass(frozen=True)
class Task:
    """A labelled extraction task. Examples and records are {"input": ..., "output": ...}."""

    name: str
    schema: dict[str, Any]
    examples: list[dict[str, Any]]
    records: list[dict[str, Any]]

    @property
    def texts(self) -> list[str]:
        return [record["input"] for record in self.records]

    @property
    def outputs(self) -> list[Any]:
        return [record["output"] for record in self.records]

    def peer_messages(self, text: str) -> list[dict[str, str]]:
        """The chat that the peers are given for one record."""
        system = f"{PEER_INSTRUCTION}\n{json.dumps(self.schema)}"
        messages = [{"role": "system", "content": system}]
        for example in self.examples:
            messages.append({"role": "user", "content": example["input"]})
            messages.append({"role": "assistant", "content": json.dumps(example["output"])})
        return [*messages, {"role": "user", "content": text}]


def data_folder() -> Path:
    """The folder of benchmark data. Without it, the benchmark says so and ends successfully."""
    folder = Path(os.environ.get("EDGEGRAM_DATA", ROOT.parent / "shared"))
    if not folder.is_dir():
        notice("skipped: no benchmark data; set EDGEGRAM_DATA to its folder")
        raise SystemExit(0)
    return folder


def load_task(name: str, records: int | None = None, examples: int | None = None) -> Task:
    """A task's first records. It has 8 examples by default, and 2 if they are receipts."""
    folder = data_folder() / "extraction" / name
    if examples is None:
        examples = 2 if name == "receipts" else 8
    return Task(
        name,
        json.loads((folder / "schema.json").read_text("utf-8")),
        read_lines(folder / "examples.jsonl")[:examples],
        read_lines(folder / "dev.jsonl")[:records],
    )


def read_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def machine() -> str:
    return f"{hardware.usable_cores()} cores of {hardware.cpu_name() or platform.machine()}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_section(page: Path, name: str, text: str) -> None:
    """Put `text` between a page's `<!-- name -->` and `<!-- /name -->`, or at its end."""
    section = f"<!-- {name} -->\n{text}\n<!-- /{name} -->"
    old = page.read_text("utf-8") if page.exists() else ""
    marked = re.compile(rf"<!-- {re.escape(name)} -->.*?<!-- /{re.escape(name)} -->", re.DOTALL)
    new, found = marked.subn(lambda _: section, old)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(new if found else f"{old}\n{section}\n", "utf-8")
