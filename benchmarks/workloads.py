"""The three workloads of backbone.py. Each is a list of jobs, and a job yields requests and is sent replies.

``share`` is the part of its questions, steps or lessons that a workload keeps, for a large model.
"""

import csv
import random
from collections.abc import Callable, Generator

from evogate import examples
from evogate.core.messages import Message, Request

Job = Generator[Request, str, None]
Count = Callable[[tuple[Message, ...]], int]

with examples.SUPPORT.open(encoding="utf-8") as file:
    ROWS = [(row["input"], row["answer"]) for row in csv.DictReader(file)]
LABELS = tuple(sorted({label for _, label in ROWS}))
ROOMS = ("kitchen", "hallway", "garden", "cellar", "study", "pantry", "bedroom", "garage")
THINGS = ("brass key", "red apple", "old map", "wool sock", "tin cup", "candle", "blue book", "rope")
LESSON = {
    "type": "object",
    "properties": {"when": {"type": "string"}, "unless": {"type": "string"}, "queue": {"enum": list(LABELS)}},
    "required": ["when", "unless", "queue"],
    "additionalProperties": False,
}


def once(request: Request) -> Job:
    yield request


def choices(count: Count, share: float = 1) -> list[Job]:
    """200 routing questions behind a context of 400 tokens, sorted as the engine sorts them."""
    system = f"{examples.SUPPORT_INSTRUCTION}\nReply with exactly one of these labels: {', '.join(LABELS)}"
    context: tuple[Message, ...] = (Message("system", system),)
    cases = iter(ROWS[200:])
    while count(context) < 390:
        text, label = next(cases)
        context += (Message("user", text), Message("assistant", label))
    asked = sorted(ROWS[: round(200 * share)])
    return [once(Request((*context, Message("user", text)), "act", 16, LABELS)) for text, _ in asked]


def episodes(count: Count, share: float = 1) -> list[Job]:
    """16 episodes of 15 steps in a house, each step a choice among the valid actions."""
    system = (
        "You are tidying a house in a text game. Each turn you are told where you are and what you see. "
        "Reply with one action: go to a room, take a thing, or drop a thing.\n\n"
        "Skills:\n- Take a thing only if the task names it.\n- Do not go back to a room that you have searched.\n"
        "- Once you hold the thing, go straight to the room that the task names, and drop it there."
    )

    def play(seed: int) -> Job:
        draw = random.Random(seed)
        messages: tuple[Message, ...] = (Message("system", system),)
        task = f"Task: bring the {draw.choice(THINGS)} to the {draw.choice(ROOMS)}.\n"
        for step in range(round(15 * share)):
            (here, *exits), things = draw.sample(ROOMS, 3), draw.sample(THINGS, 2)
            seen = f"You are in the {here}. You see: {', '.join(things)}. Exits: {', '.join(exits)}."
            actions = (*(f"go to the {room}" for room in exits), *(f"take the {thing}" for thing in things))
            messages += (Message("user", task * (step == 0) + seen),)
            messages += (Message("assistant", (yield Request(messages, "act", 16, (*actions, "drop it")))),)

    return [play(seed) for seed in range(16)]


def lessons(count: Count, share: float = 1) -> list[Job]:
    """16 lessons of about 40 tokens under a JSON Schema, each from three messages, after two worked examples."""
    shared = (
        Message("system", "You write rules for routing messages. Say when a queue applies, and when not, in JSON."),
        Message("user", "Queue: watering\n- how often does a fern need a drink\n- can I overwater a cactus?"),
        Message(
            "assistant",
            '{"when": "the message asks how much or how often to water a plant", '
            '"unless": "the message is about feeding or repotting it", "queue": "watering"}',
        ),
        Message("user", "Queue: pests\n- greenfly all over my roses\n- something eats the lettuce at night"),
        Message(
            "assistant",
            '{"when": "the message reports insects or animals that harm a plant", '
            '"unless": "the message describes mould or another disease", "queue": "pests"}',
        ),
    )
    jobs = []
    for number in range(round(16 * share)):
        label = LABELS[number % len(LABELS)]
        texts = [text for text, answer in ROWS if answer == label][number : number + 3]
        question = Message("user", "\n- ".join([f"Queue: {label}", *texts]))
        jobs.append(once(Request((*shared, question), "rewrite", 80, schema=LESSON)))
    return jobs


WORKLOADS = {"choices": choices, "episodes": episodes, "lessons": lessons}
