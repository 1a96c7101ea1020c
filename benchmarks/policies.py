"""Model-written cases under policies with exceptions, which no task states: python benchmarks/policies.py NAME FILE

Each case gives every fact in one of several wordings, in any order, so a similar case often has another answer.
"""

import json
import random
from collections.abc import Callable
from pathlib import Path

import click

ROWS = 400
Case = tuple[list[str], str]
"""The sentences of a message, and the decision."""


def returns(draw: random.Random) -> Case:
    """A damaged item is replaced. A clearance item is refused. Others are refunded for 30 days, and then refused."""
    item = draw.choice(["kettle", "jacket", "lamp", "backpack", "blender", "rug", "tent", "printer", "chair", "watch"])
    damaged, clearance = draw.random() < 0.25, draw.random() < 0.3
    days = draw.choice([draw.randint(2, 30), draw.randint(2, 30), draw.randint(31, 90)])
    faults = ["It arrived broken.", "It was damaged in the box.", "It came with a big defect."]
    whims = ["I changed my mind.", "I don't like the colour.", "I no longer need it.", "It is the wrong size."]
    sale = ["It was a clearance item.", "I got it in the clearance sale.", "It was on clearance."]
    regular = ["I paid full price.", "It was at the normal price.", "I paid by card."]
    bought = [f"I bought the {item} {days} days ago.", f"The {item} came {days} days ago."]
    facts = [draw.choice(faults if damaged else whims), draw.choice(sale if clearance else regular)]
    decision = "replace" if damaged else "refuse" if clearance or days > 30 else "refund"
    return [draw.choice(bought), *draw.sample(facts, 2)], decision


def expenses(draw: random.Random) -> Case:
    """A claim with no receipt is returned. Travel is paid. Anything else goes to a manager from $100 on."""
    travel = ["a train ticket", "a flight", "a taxi ride", "a bus fare"]
    other = ["a team lunch", "a keyboard", "books", "a client dinner", "software", "flowers", "a desk fan"]
    what, amount = draw.choice(travel + other), draw.choice([draw.randint(8, 99), draw.randint(100, 400)])
    receipt = draw.random() < 0.75
    given = ["The receipt is attached.", "I enclose the receipt.", "A photo of the receipt is below."]
    lost = ["I lost the receipt.", "I have no receipt.", "They gave me no receipt."]
    asides = ["It was last week.", "I work in sales.", "Thanks for your help.", "I used my own card."]
    claims = [f"I spent ${amount} on {what}.", f"Please repay ${amount} for {what}."]
    decision = "return" if not receipt else "pay" if what in travel or amount < 100 else "manager"
    return [
        draw.choice(claims),
        *draw.sample([draw.choice(given if receipt else lost), draw.choice(asides)], 2),
    ], decision


POLICIES: dict[str, Callable[[random.Random], Case]] = {"returns": returns, "expenses": expenses}


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(POLICIES)))
@click.argument("file", type=click.Path(path_type=Path))
def main(name: str, file: Path) -> None:
    draw = random.Random(name)
    cases = {" ".join(sentences): answer for sentences, answer in (POLICIES[name](draw) for _ in range(ROWS))}
    lines = (json.dumps({"input": text, "answer": answer}) + "\n" for text, answer in cases.items())
    file.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
