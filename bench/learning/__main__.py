"""Learns on train.jsonl and scores on dev.jsonl: python -m bench.learning [PART...] [--write]"""

import argparse
import logging

from bench.common import REPORTS, data_folder, machine, write_section
from bench.learning import logs, tasks
from edgegram.models import TUNED_MODEL
from edgegram.tasks.generate import open_engine

_PARTS = ("tasks", "log", "kinds")


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.learning", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(_PARTS)}")
    parser.add_argument("--model", default=TUNED_MODEL)
    parser.add_argument("--records", type=int, default=200)
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/learning.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    data_folder()
    logging.getLogger("edgegram").setLevel(logging.ERROR)
    engine, parts = open_engine(options.model), options.parts or _PARTS

    def report(name: str, text: str) -> None:
        print(f"{text}\n", flush=True)
        if options.write:
            write_section(REPORTS / "learning.md", name, text)

    if "tasks" in parts:
        names = (*tasks.FLAT, tasks.NESTED)
        found = {name: tasks.measure(engine, name, options.records) for name in names}
        report("accuracy", f"{tasks.accuracy_table(found)}\n\nOn {options.records} rows of each.")
        report("speed", f"{tasks.speed_table(found)}\n\n{tasks.growth(engine)} On {machine()}.")
        if options.write:
            tasks.plot_curve(found, REPORTS / "learning.svg")
    if "log" in parts:
        report("log", f"{logs.self_taught(engine)}\n\nOn {machine()}.")
    if "kinds" in parts:
        report("kinds", logs.new_kinds(engine))


if __name__ == "__main__":
    main()
