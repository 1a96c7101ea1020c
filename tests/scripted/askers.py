"""A scorer and environments that ask a model, as a user would write them. Each is loaded as py:FILE:NAME."""

LABELS = ("north", "south", "east", "west")


def ask(purpose, text, **form):
    return {"purpose": purpose, "messages": [{"role": "user", "content": text}], **form}


def judged(item):
    """A judge says whether the reply is the answer."""
    verdict = yield ask("judge", f"{item['input']}|{item['answer']}|{item['reply']}", choices=["same", "other"])
    return float(verdict.text == "same")


judged.model_calls = {"judge": 1}


def undeclared(item):
    return (yield from judged(item))


def confused(item):
    yield "Is it right?"


confused.model_calls = {"judge": 1}


class Counter:
    """A simulated user says which parcel it is, at the start and again when asked."""

    max_steps, replayable, workers = 2, True, 2
    model_calls = {"user": 1}

    def tasks(self):
        return list(range(60))

    def reset(self, task, seed):
        self.task = task
        return {"text": (yield ask("user", f"Greet about {task}")).text, "choices": ["ask"]}

    def step(self, action):
        if action == "ask":
            said = yield ask("user", f"parcel <{self.task}> is number {self.task}")
            return {"text": said.text, "choices": LABELS}
        return {"text": "Sent.", "score": float(action == LABELS[self.task % 4]), "done": True}


class Depot:
    """The number of a parcel comes from a tool, and the parcel is sent by another."""

    max_steps, replayable, workers = 3, True, 1
    tools = ({"name": "look_up"}, {"name": "send", "parameters": {"type": "object", "required": ["to"]}})

    def tasks(self):
        return list(range(20))

    def reset(self, task, seed):
        self.task = task
        return {"text": f"Send parcel {task}.", "tools": self.tools}

    def step(self, action):
        if isinstance(action, str) or action["name"] == "look_up":
            return {"text": LABELS[self.task % 4], "tools": self.tools}
        return {"text": "Sent.", "score": float(action["arguments"] == {"to": LABELS[self.task % 4]}), "done": True}
