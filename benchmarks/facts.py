"""Made-up facts and questions about them, from a seeded generator. No text comes twice."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from random import Random

from benchmarks.inputs import SEED

_FILLERS = {
    "who": "my sister, our neighbour, the landlord, my manager, the new intern, our dentist, my cousin, the auditor, "
    "a client, my daughter, the coach, our designer, my father, the plumber, a colleague, the treasurer",
    "thing": "bicycle, telescope, piano, tent, camera, sourdough starter, greenhouse, kayak, laptop, sewing machine, "
    "aquarium, van, chess set, espresso machine, violin, printer, rowing machine, beehive, drone, bookcase",
    "place": "Lisbon, Osaka, Nairobi, Quebec, Tallinn, Lima, Hanoi, Perth, Bergen, Tunis, Denver, Kraków, Pune, Cork",
    "food": "lentil soup, peanuts, oysters, ramen, goat cheese, mango, rye bread, dumplings, olives, dark chocolate",
    "hobby": "climbing, pottery, birdwatching, salsa, gardening, swimming, calligraphy, yoga, baking, archery, skiing",
    "service": "billing, search, checkout, reporting, login, inventory, payroll, scheduling, export, notification",
    "tool": "Postgres, Redis, Kafka, Terraform, nginx, Kubernetes, Grafana, SQLite, Rust, Django, React, RabbitMQ",
    "trouble": "a memory leak, slow queries, an expired certificate, a full disk, lost messages, a flaky test",
    "month": "January, February, March, April, May, June, July, August, September, October, November, December",
    "day": "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday",
}
_FACTS = (
    "{who} bought a second-hand {thing} in {place} last {month} for {number} euros.",
    "{who} cannot eat {food}, and found that out on a trip to {place} in {month}.",
    "{who} has taken up {hobby} and practises every {day} evening with friends from {place}.",
    "the {service} service moved to {tool} in {month} because of {trouble}.",
    "the {service} service listens on port {number}, and {who} deploys it each {day}.",
    "{who} is moving to {place} in {month} and wants to sell the {thing} first.",
    "ticket OPS-{number} is about {trouble} in {tool}, which only affects {service}.",
    "{who} prefers {food} after {hobby}, but never on a {day}.",
    "the team in {place} chose {tool} for {service}, against the advice of {who}.",
    "{who} lent me the {thing} until {month}; I promised {food} in return.",
)
_QUESTIONS = (
    "what did {who} pay for the {thing} in {place}?",
    "can I serve {food} when {who} visits on {day}?",
    "does {who} still go {hobby} in {month}?",
    "why did we move {service} to {tool} in {month}?",
    "has {tool} ever caused {trouble} for the {service} service?",
    "what should I bring {who} from {place} in {month}?",
)
_USUAL_QUESTIONS = 8000  # of the 12,560 that the templates allow


def facts(many: int) -> list[str]:
    return list(islice(_distinct(_FACTS), many))


def questions() -> Iterator[str]:
    """Endless. A gateway caches a query's vector, so a repeated one would flatter it."""
    usual = list(islice(_distinct(_QUESTIONS), _USUAL_QUESTIONS))
    yield from usual
    for number in count(2):
        yield from (f"{number}. {question}" for question in usual)


def _distinct(templates: Sequence[str]) -> Iterator[str]:
    random, seen = Random(SEED), set()
    choices = {name: words.split(", ") for name, words in _FILLERS.items()}
    while True:
        words = {name: random.choice(each) for name, each in choices.items()}
        text = random.choice(templates).format(**words, number=random.randint(100, 9999))
        if text not in seen:
            seen.add(text)
            yield text[0].upper() + text[1:]
