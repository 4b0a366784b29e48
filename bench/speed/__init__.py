"""Speed against llama-cpp-python and llama-server: `python -m bench.speed --help`."""
