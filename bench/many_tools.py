"""Whether the right tool is still chosen among many: python -m bench.many_tools [--write]"""

import argparse
import logging
import time

from bench.accuracy.data import held_out
from bench.accuracy.scores import percent
from bench.common import REPORTS, machine, notice, table, write_section
from bench.other_tools import other_tools
from edgegram import ToolCaller
from edgegram.models import TUNED_MODEL
from edgegram.tasks.generate import open_engine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/accuracy.md")
    options = parser.parse_args()
    logging.getLogger("edgegram").setLevel(logging.ERROR)
    engine, rows = open_engine(TUNED_MODEL), []
    for name in ("tools", "trip_tools"):
        task, cells = held_out(name, False, options.rows), []
        for count in (0, 100, 500):
            caller = ToolCaller([*other_tools(count), *task.schema], model=engine)
            caller.load()
            started = time.perf_counter()
            chosen = [(result.value or {}).get("name") for result in caller.map(task.texts)]
            seconds = (time.perf_counter() - started) / len(chosen)
            right = percent([x == y["name"] for x, y in zip(chosen, task.outputs, strict=True)])
            cells.append(f"{right:.0f}%, {seconds:.2f} s")
            notice(f"{name}, {count} others: {cells[-1]}")
        rows.append([name, *cells])
    header = "right tool, time for a request", "alone", "among 100 others", "among 500"
    command = f"python -m bench.many_tools --rows {options.rows}"
    text = f"{table(header, rows)}\n\n`{command}`, on {machine()}."
    print(text)
    if options.write:
        write_section(REPORTS / "accuracy.md", "many-tools", text)


if __name__ == "__main__":
    main()
