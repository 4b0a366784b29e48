"""Extract from a backlog on a Ray cluster.

    python examples/ray_extract.py 'name, age int, city' texts.txt results/ --workers 2

Each line of the input is a record. The output folder gets JSON Lines, in no particular order.
"""

import argparse
import json
from typing import Any

import ray

import edgegram


class Extract:
    """One for each worker. The extractor arrives pickled, and loads its model on first use."""

    def __init__(self, extractor: edgegram.Extractor) -> None:
        self.extractor = extractor

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = list(self.extractor.map(str(text) for text in batch["text"]))
        return {
            "text": batch["text"],
            "json": [json.dumps(result.value) for result in results],
            "finish": [result.finish for result in results],
            "error": [str(result.error or "") for result in results],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("schema", "input", "output"):
        parser.add_argument(name)
    parser.add_argument("--model")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    parser.add_argument("--batch-size", type=int, default=64)
    options = parser.parse_args()

    settings = edgegram.Settings(threads=options.threads)
    extractor = edgegram.Extractor(options.schema, model=options.model, settings=settings)
    texts = ray.data.read_text(options.input).repartition(
        target_num_rows_per_block=options.batch_size
    )
    # Ray restarts a worker that dies, and gives its unfinished blocks out again.
    texts.map_batches(
        Extract,
        fn_constructor_args=(extractor,),
        batch_size=options.batch_size,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
        num_cpus=options.threads,
    ).write_json(options.output)


if __name__ == "__main__":
    main()
