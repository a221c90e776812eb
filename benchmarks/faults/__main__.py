"""The long fault tests. Each prints its figures, and exits with an error if the gateway fails it."""

import argparse
import resource

import uvloop

from benchmarks.faults import endurance, streams
from benchmarks.process import BenchmarkError, reported


def slow_streams(count: int, chunks: int, seconds: float) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * count + 1024, most_files), most_files))
    print(f"| {count:,} streams of {chunks:,} chunks | memory for each |\n| --- | ---: |")
    figures = []
    for kind in streams.KINDS:
        figures.append(uvloop.run(streams.bytes_for_each(kind, count, chunks, seconds)))
        print(f"| {kind.title} | {figures[-1] / 1000:.0f} KB |", flush=True)
    if max(figures) > streams.MOST_BYTES:
        raise BenchmarkError(f"a stream may take {streams.MOST_BYTES // 1000} KB at most")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    commands = parser.add_subparsers(required=True)
    kills = commands.add_parser("kills", help="kill -9 at random moments under load")
    kills.add_argument("--count", type=int, default=50)
    kills.set_defaults(run=endurance.kills)
    slow = commands.add_parser("streams", help="many slow streams at once")
    slow.add_argument("--count", type=int, default=1000)
    slow.add_argument("--chunks", type=int, default=1000, help="of each reply")
    slow.add_argument("--seconds", type=float, default=40, help="that each stream lasts")
    slow.set_defaults(run=slow_streams)
    soak = commands.add_parser("soak", help="memory and file descriptors under steady load, with memory on")
    soak.add_argument("--minutes", type=float, default=10)
    soak.add_argument("--rate", type=float, default=200, help="the most requests a second")
    soak.set_defaults(run=endurance.soak)
    options = vars(parser.parse_args())
    with reported():
        options.pop("run")(**options)


if __name__ == "__main__":
    main()
