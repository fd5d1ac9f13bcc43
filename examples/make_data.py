"""Writes the example tables. They are generated, so no row describes anything real."""

import csv
import math
import random
from pathlib import Path

FOLDER = Path(__file__).parent
CONTRACTS = {"monthly": 1.4, "one year": -0.9, "two years": -2.4}


PROBLEMS = {
    "billing": [
        "I was charged twice for {thing}",
        "the invoice for {thing} has the wrong amount",
        "please refund the payment for {thing}",
        "why did the price of {thing} go up",
    ],
    "delivery": [
        "{thing} has not arrived yet",
        "the courier left {thing} at the wrong address",
        "tracking shows no parcel for {thing}",
        "when will you ship {thing}",
    ],
    "repairs": [
        "{thing} stopped working after a week",
        "{thing} is broken and will not turn on",
        "there is a crack in {thing}",
        "{thing} gets hot and makes a noise",
    ],
}
THINGS = ["my router", "the new phone", "our printer", "the replacement modem", "my tablet"]
GREETINGS = ["", "", "Hello, ", "Hi team, ", "Second time asking: "]
ENDINGS = [".", "!", ". Thanks.", ". Can you help?", ", and nobody has answered."]


def customer(number: int, rng: random.Random) -> list[object]:
    contract = rng.choices(list(CONTRACTS), [5, 3, 2])[0]
    internet = rng.choice(["fibre", "dsl", "mobile"])
    months = rng.randint(1, 72)
    charge = round(rng.gauss({"fibre": 80, "dsl": 55, "mobile": 40}[internet], 12), 2)
    calls = min(9, int(rng.expovariate(0.6)))
    risk = CONTRACTS[contract] - 0.07 * months + 0.05 * (charge - 58) + 0.6 * calls
    leaves = rng.random() < 1 / (1 + math.exp(-1.8 * risk))
    known_charge = "" if rng.random() < 0.02 else charge
    row = [f"C{number:04}", contract, internet, months, known_charge, calls]
    return [*row, "yes" if leaves else "no"]


def reading(rng: random.Random) -> list[object]:
    load = rng.uniform(0.3, 1)
    return [
        round(rng.gauss(45 + 30 * load, 1.5), 1),
        round(rng.gauss(2 + 3 * load, 0.2), 2),
        round(rng.gauss(900 + 1500 * load, 40)),
    ]


def ticket(rng: random.Random) -> list[object]:
    team = rng.choice(list(PROBLEMS))
    problem = rng.choice(PROBLEMS[team]).format(thing=rng.choice(THINGS))
    return [rng.choice(GREETINGS) + problem + rng.choice(ENDINGS), team]


def write(name: str, header: list[str], rows: list[list[object]]) -> None:
    with (FOLDER / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main() -> None:
    rng = random.Random(1)
    columns = ["customer_id", "contract", "internet", "months", "monthly_charge", "support_calls"]
    customers = [customer(number, rng) for number in range(1, 604)]
    write("customers.csv", [*columns, "churn"], customers[:600])
    write("new_customers.csv", columns, [row[:-1] for row in customers[600:]])
    write("sensors.csv", ["temperature", "vibration", "rpm"], [reading(rng) for _ in range(400)])
    write("tickets.csv", ["message", "team"], [ticket(rng) for _ in range(200)])


if __name__ == "__main__":
    main()
