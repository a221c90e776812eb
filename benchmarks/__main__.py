"""Every table of docs/benchmarks.md, and its chart. A part whose input is not given is left out."""

import argparse
import subprocess
import sys
from pathlib import Path

CHART = Path(__file__).parent.parent / "docs/images/benchmarks.svg"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for name, what in {
        "litellm": "LiteLLM's executable",
        "smg": "SMG's executable",
        "mem0": "a Python that has mem0",
        "locomo": "LoCoMo's JSON file",
        "prefeval": "PrefEval's preferences",
        "url": "an endpoint whose extraction is scored",
        "model": "the model there",
    }.items():
        parser.add_argument(f"--{name}", dest=name, help=what)
    options = vars(parser.parse_args())

    def given(*names: str) -> list[str]:
        return [word for name in names if options[name] for word in (f"--{name}", options[name])]

    parts = [["relay", *given("litellm", "smg"), "--chart", str(CHART)], ["tools"], ["search", *given("mem0")]]
    if options["locomo"] and options["prefeval"]:
        parts.append(["quality", *given("locomo", "prefeval", "mem0")])
    if options["url"] and options["model"]:
        parts.append(["extraction", *given("url", "model"), "--part", "held-out"])
    parts += [["features"], ["replicas"], *(["faults", name] for name in ("kills", "streams", "soak"))]
    for name, *arguments in parts:
        print(f"\n## {name}\n", flush=True)
        if status := subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments]).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
