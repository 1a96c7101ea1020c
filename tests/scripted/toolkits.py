"""Users' tools, and files in the forms of BFCL and tau-bench. All of it is model-written."""

import json
import random
from pathlib import Path

CITIES = ("Lyon", "New Haven", "Oslo", "San Remo", "Quito", "Cape Town")


class Depot:
    """Its results are sentences, its requests have several parts, and one argument is only implied."""

    replayable, max_steps, workers = True, 6, 1

    def tasks(self):
        return [self._task(random.Random(number)) for number in range(60)]

    def _task(self, draw):
        parts, calls = [draw.choice(["Hello.", "Good morning."])], []
        for number in draw.sample(range(100, 999), draw.choice([1, 1, 2])):
            city, is_fast = draw.choice(CITIES), draw.random() < 0.5
            parts.append(f"Send order {number} to {city} {'urgently' if is_fast else 'when convenient'}.")
            calls.append({"name": "send", "arguments": {"parcel": f"PX{number * 7}", "city": city, "express": is_fast}})
        return {"input": " ".join(parts), "calls": calls}

    def reset(self, task):
        self.sent = []

    def find(self, order: int) -> str:
        """Say which parcel holds an order."""
        return f"That order is in parcel PX{order * 7} on the top shelf."

    def send(self, parcel: str, city: str, express: bool) -> None:
        """Send a parcel."""
        self.sent.append({"name": "send", "arguments": {"parcel": parcel, "city": city, "express": express}})

    def check(self, task, reply):
        return self.sent == task["calls"]


def write_bfcl(folder, count=60):
    """Each question has three tools, and a flag that it may name."""
    questions, answers = [], []
    for number in range(count):
        topic, is_named = ("rain", "tide", "pollen")[number % 3], number % 2
        properties = {"day": {"type": "integer"}, "hourly": {"type": "boolean"}}
        parameters = {"type": "dict", "properties": properties, "required": ["day"]}
        tools = [
            {"name": f"{own}.get", "description": f"The {own}.", "parameters": parameters}
            for own in ("rain", "tide", "pollen")
        ]
        text = f"The {'hourly ' * is_named}{topic} of station {'xyz'[number % 3] * (number + 3)} on day {number}?"
        questions.append({"id": f"q{number}", "question": [[{"role": "user", "content": text}]], "function": tools})
        allowed = {"day": [number], "hourly": [True] if is_named else ["", False]}
        answers.append({"id": f"q{number}", "ground_truth": [{f"{topic}.get": allowed}]})
    for path, records in (
        (Path(folder, "calls.json"), questions),
        (Path(folder, "possible_answer", "calls.json"), answers),
    ):
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(map(json.dumps, records)))
    return f"bfcl:{Path(folder, 'calls.json').absolute()}"


FIRST_TOOL = """
import re

def act(request):
    "It calls the first tool, with the question's last number and whatever a schema forces."
    tool, day = request["tools"][0], int(re.findall(r"\\d+", request["messages"][-1]["content"])[-1])
    forced = {name: own["enum"][0] for name, own in tool["parameters"]["properties"].items() if "enum" in own}
    return {"name": tool["name"], "arguments": {"day": day} | forced}
"""


def write_retail(folder, count=24):
    """Each user has one order to cancel."""
    folder = Path(folder, "retail")
    folder.mkdir()
    paid = [{"transaction_type": "payment", "amount": 5.5, "payment_method_id": "paypal_1"}]
    tasks = [
        {
            "user_id": f"u{n}",
            "instruction": f"Cancel #W{n}.",
            "actions": [
                {"name": "cancel_pending_order", "kwargs": {"order_id": f"#W{n}", "reason": "no longer needed"}}
            ],
            "outputs": [],
        }
        for n in range(count)
    ]
    orders = {f"#W{n}": {"user_id": f"u{n}", "status": "pending", "payment_history": paid} for n in range(count)}
    files = {"users": {}, "products": {}, "orders": orders, "tasks_train": tasks[8:], "tasks_test": tasks[:8]}
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    (folder / "wiki.md").write_text("# Policy\n\nBe brief.\n\n## Cancel\n\nOnly pending orders.")
    return f"tau:{folder.absolute()}"


CUSTOMER_AND_CLERK = """
import re

def model(request, own=model):
    if request["purpose"] != "user":
        return own(request)
    before(request)
    part, *chat = request["messages"]
    return "###STOP###" if chat[1:] else re.search(r"Cancel #W\\d+", part["content"])[0]

def act(request):
    _, *cases, last = request["messages"]
    if last["role"] == "tool" or chance(last["content"], request["seed"]) > (0.9 if cases else 0.4):
        return "That is all."
    order = re.search(r"#W\\d+", last["content"])[0]
    return {"name": "cancel_pending_order", "arguments": {"order_id": order, "reason": "no longer needed"}}
"""
LOOKS_THEN_STOPS = """
def act(request):
    return "No." if request["messages"][-1]["role"] == "tool" else {"name": "find", "arguments": {"order": 1}}
"""
