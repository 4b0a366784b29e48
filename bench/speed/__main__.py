"""Runs the parts of the speed benchmark, and prints each one's table."""

import argparse
import shlex
import sys
from collections.abc import Callable

from bench.common import REPORTS, data_folder, machine, notice, write_section
from bench.speed import parts

PARTS: dict[str, Callable[[parts.Plan], str]] = {
    "peers": parts.against_peers,
    "receipts": parts.on_long_records,
    "smollm2": parts.with_the_former_model,
    "large": parts.with_the_large_model,
    "formats": parts.formats,
    "kernels": parts.kernels,
    "techniques": parts.techniques,
    "constraint": parts.constraint_share,
    "start": parts.start_up,
    "memory": parts.memory,
    "agreement": parts.agreement,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--model", help="in place of the part's own model")
    parser.add_argument("--records", type=int, help="in place of the part's own count")
    parser.add_argument("--only", choices=parts.SHORT_TASKS, help="where a part has both tasks")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/speed.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    data_folder()
    plan = parts.Plan(options.model, options.records, options.only, options.write)
    flags = [word for word in sys.argv[1:] if word not in (*PARTS, "--write")]
    for name in options.parts or PARTS:
        notice(f"measuring: {name}")
        command = shlex.join(["python", "-m", "bench.speed", name, *flags])
        text = f"{PARTS[name](plan)}\n\n`{command}`, on {machine()}."
        print(f"{text}\n", flush=True)
        if options.write:
            write_section(REPORTS / "speed.md", name, text)


if __name__ == "__main__":
    main()
