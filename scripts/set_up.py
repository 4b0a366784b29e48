"""Create a virtual environment and install edgegram into it. Does nothing when it is up to date.

llama.cpp is compiled for this CPU, without the parts that edgegram does not use. The wheel is kept
outside the checkout, so that other clones and environments on this kind of CPU reuse it.
"""

# Annotations stay unevaluated, so that an old Python gets as far as the version check.
from __future__ import annotations

import argparse
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
OLDEST_PYTHON = (3, 10)
# llama-cpp-python forces llama.cpp's `common` library on. Only an included file can turn it off.
LEAN_INCLUDE = "set(LLAMA_BUILD_COMMON OFF)\n"
LEAN_ARGUMENTS = "-DLLAVA_BUILD=OFF -DLLAMA_OPENSSL=OFF"
PACKAGES_HINT = "on Debian, Ubuntu or Raspberry Pi OS: apt install build-essential python3-venv"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(*command: str | Path, failure: str, environment: dict[str, str] | None = None) -> None:
    if subprocess.run(command, env=environment, stdout=sys.stderr).returncode:
        sys.exit(f"error: {failure}")


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def cpu_features() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True)
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    flags = re.search(r"^(?:flags|Features)\s*:(.*)", text, re.MULTILINE)
    return " ".join(sorted(flags[1].split())) if flags else platform.processor()


def llama_requirement() -> str:
    text = (PROJECT / "pyproject.toml").read_text(encoding="utf-8")
    return str(re.findall(r'"(llama-cpp-python[^"]*)"', text)[0])


def wheel_folder() -> Path:
    """Named after all that decides whether a wheel runs here and is the build that was wanted."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    key = digest(
        sys.platform,
        *platform.libc_ver(),
        cpu_features(),
        llama_requirement(),
        LEAN_INCLUDE,
        LEAN_ARGUMENTS,
        os.environ.get("CMAKE_ARGS", ""),
    )
    root = Path(os.environ.get("EDGEGRAM_WHEELS") or caches / "edgegram-wheels")
    return root.absolute() / f"{platform.machine()}-{key}"


def llama_wheel(python: Path) -> Path:
    folder = wheel_folder()
    if not any(folder.glob("*.whl")):
        build_llama(python, folder)
    return next(folder.glob("*.whl"))


def build_llama(python: Path, folder: Path) -> None:
    if not any(shutil.which(compiler) for compiler in ("c++", "g++", "clang++")):
        sys.exit(f"error: llama.cpp needs a C++ compiler\nhint: {PACKAGES_HINT}")
    say("Compiling llama.cpp for this CPU, once: about 4 minutes on two x86 cores.")
    folder.mkdir(parents=True, exist_ok=True)
    # Built beside its final place and then renamed, so an interrupted build leaves no wheel.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        include = Path(scratch, "lean.cmake")
        include.write_text(LEAN_INCLUDE)
        environment = dict(os.environ)
        environment["CMAKE_ARGS"] = " ".join(
            [
                LEAN_ARGUMENTS,
                shlex.quote(f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={include}"),
                os.environ.get("CMAKE_ARGS", ""),
            ]
        ).strip()
        # More compilers than cores exhaust a small board's memory.
        environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count() or 1))
        # pip's own cache ignores CMAKE_ARGS, and could hand back another build.
        run(
            *(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir"),
            *("--no-binary", "llama-cpp-python", "--wheel-dir", scratch, llama_requirement()),
            failure="llama.cpp did not compile; docs/install.md lists what it needs",
            environment=environment,
        )
        wheel = next(Path(scratch).glob("*.whl"))
        wheel.replace(folder / wheel.name)


def create(venv: Path) -> Path:
    python = venv / "bin" / "python"
    if not (python.exists() and (venv / "bin" / "pip").exists()):
        failure = f"cannot create {venv}\nhint: {PACKAGES_HINT}"
        run(sys.executable, "-m", "venv", venv, failure=failure)
    return python


def install(venv: Path, extras: list[str]) -> None:
    python = create(venv)
    pip = (python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")

    llama_stamp = venv / "edgegram-llama.stamp"
    if not holds(llama_stamp, wheel_folder().name):
        wheel = llama_wheel(python)
        run(*pip, "--force-reinstall", "--no-deps", wheel, failure=f"cannot install {wheel}")
        llama_stamp.write_text(wheel_folder().name)

    project = digest(str(PROJECT), (PROJECT / "pyproject.toml").read_text(encoding="utf-8"))
    stamps = [venv / f"edgegram-{part}.stamp" for part in ("core", *extras)]
    if not all(holds(stamp, project) for stamp in stamps):
        say(f"Installing edgegram and its dependencies into {venv}: one or two minutes.")
        target = f"{PROJECT}[{','.join(extras)}]" if extras else PROJECT
        run(*pip, "--editable", target, failure="pip could not install edgegram")
        for stamp in stamps:
            stamp.write_text(project)


def holds(stamp: Path, value: str) -> bool:
    return stamp.exists() and stamp.read_text() == value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="extras of pyproject.toml, such as dev")
    parser.add_argument("--venv", type=Path, default=Path(".venv"))
    parser.add_argument(
        "--llama-wheel", action="store_true", help="only print the path of llama.cpp's wheel"
    )
    arguments = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(
            f"error: edgegram needs Python 3.10 or later, and this is {platform.python_version()}\n"
            "hint: name another one, as in `make demo PYTHON=python3.12`"
        )
    if arguments.llama_wheel:
        print(llama_wheel(create(arguments.venv)))
    else:
        install(arguments.venv, arguments.extras)


if __name__ == "__main__":
    main()
