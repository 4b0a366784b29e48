"""Where an engine's time and tokens went."""

import sys
from dataclasses import dataclass, replace

from edgegram.system.sizes import format_size


@dataclass
class Stats:
    """Totals since the model loaded. A pass's time is shared among its tokens equally."""

    load_seconds: float = 0.0
    prompt_seconds: float = 0.0
    decode_seconds: float = 0.0
    constraint_seconds: float = 0.0
    """Masks, guides, sampling, forced text, the budget and drafts."""
    task_seconds: float = 0.0
    """The jobs' own work between requests: prompts, choices among answers, evidence."""
    passes: int = 0
    prompt_tokens: int = 0
    """Prompt tokens that the model evaluated."""
    reused_tokens: int = 0
    """Prompt tokens that a cache supplied."""
    forced_tokens: int = 0
    sampled_tokens: int = 0
    drafted_tokens: int = 0
    kept_draft_tokens: int = 0
    cache_bytes: int = 0
    """The KV cache at its largest."""

    def since(self, earlier: "Stats") -> "Stats":
        spent = {name: value - getattr(earlier, name) for name, value in vars(self).items()}
        return replace(Stats(**spent), cache_bytes=self.cache_bytes)

    def lines(self) -> list[str]:
        peak = peak_memory()
        return [
            f"time: load {self.load_seconds:.2f} s, prompt {self.prompt_seconds:.2f} s, "
            f"decode {self.decode_seconds:.2f} s, constraint {self.constraint_seconds:.3f} s, "
            f"task {self.task_seconds:.3f} s",
            f"passes: {self.passes}",
            f"tokens: prompt {self.prompt_tokens}, reused {self.reused_tokens}, "
            f"forced {self.forced_tokens}, sampled {self.sampled_tokens}, "
            f"drafted {self.drafted_tokens} ({self.kept_draft_tokens} kept)",
            f"peak memory: {format_size(peak) if peak else 'unknown'} "
            f"(KV cache {format_size(self.cache_bytes)})",
        ]


def peak_memory() -> int | None:
    """The most bytes that this process has had resident."""
    if sys.platform == "win32":
        return None
    try:
        # getrusage would count the peak of whichever process started this one.
        with open("/proc/self/status", "rb") as status:
            return next(int(line.split()[1]) * 1024 for line in status if b"VmHWM" in line)
    except (OSError, StopIteration):
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
