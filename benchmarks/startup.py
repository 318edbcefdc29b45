"""The processor time that `signoff --help` takes, beside a Python that does nothing.

Each figure is user plus system time, as the median of several starts. Bytecode is cached, as it is after an install.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 15
SIGNOFF = str(Path(sys.executable).parent / "signoff")
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "signoff --help": [SIGNOFF, "--help"],
    "signoff run --help": [SIGNOFF, "run", "--help"],
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def processor_seconds(command: list[str], home: str) -> float:
    environment = {"HOME": home, "SIGNOFF_HOME": home, "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
    before = children_seconds()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return children_seconds() - before


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for label, command in COMMANDS.items():
            processor_seconds(command, home)  # fills the bytecode cache
            times = [processor_seconds(command, home) for _ in range(ROUNDS)]
            print(f"{label:<20} median {statistics.median(times):.3f} s, at most {max(times):.3f} s")


if __name__ == "__main__":
    main()
