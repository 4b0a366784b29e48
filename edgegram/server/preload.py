"""Imported by the fork server alone, so that each compile process starts with all this loaded."""

import gc
from importlib import import_module

from edgegram.mask.arena import load_kernels

for module in (
    "grammar.gbnf",
    "grammar.schema",
    "mask.compiled",
    "mask.compiled_file",
    "mask.lowering",
    "mask.warming",
    "server.compile_process",
):
    import_module(f"edgegram.{module}")
load_kernels()
# A child's collector would otherwise write to, and so copy, every inherited page.
gc.freeze()
