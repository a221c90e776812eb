"""Prose, conversations and tools, made from a seeded generator so that every run sends the same bytes."""

from random import Random

from benchmarks.wire import Json

SEED = 1

VOCABULARY = """
    the a of to and in that for with when after before every which should could not build deploy service request
    queue index worker cache branch release staging port schema migration timeout retry latency budget team project
    review function module test failure log config database replica token café naïve "quoted" src/main.py
"""
WORDS = tuple(VOCABULARY.split())


def prose(random: Random, size: int) -> str:
    """About `size` characters, with the quotes, line breaks and accents that make JSON do some work."""
    lines: list[str] = []
    while size > 0:
        lines.append(" ".join(random.choices(WORDS, k=random.randint(5, 12))).capitalize() + ".")
        size -= len(lines[-1]) + 1
    return "\n".join(lines)


def conversation(random: Random, length: int, size: int) -> list[Json]:
    """`length` messages of about `size` characters in all. The last is the user's."""
    return [
        {"role": "user" if remaining % 2 else "assistant", "content": prose(random, size // length)}
        for remaining in range(length, 0, -1)
    ]


def tools(random: Random, count: int) -> list[Json]:
    """Tools of about 1 KB each."""
    return [
        {
            "name": f"tool_{number}",
            "description": prose(random, 400),
            "parameters": {
                "type": "object",
                "properties": {f"field_{i}": {"type": "string", "description": prose(random, 60)} for i in range(4)},
                "required": ["field_0"],
            },
        }
        for number in range(count)
    ]
