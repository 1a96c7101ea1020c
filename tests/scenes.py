"""Runs that every kind of method, scorer and input is put through by the shared suites."""

import json
from pathlib import Path
from typing import NamedTuple

from scripted import toolkits
from support import ASKERS, ASKING, BRIEF, LABELS, learner, rows, source, write_csv

from evogate.core.options import OPTIONS
from evogate.machines.registry import METHODS

WORLDS = Path(__file__).parent / "machines" / "scripts" / "worlds.py"
IN_FORM = """
import re

def number(request):
    return int(re.findall(r"is number (\\d+)", json.dumps(request["messages"]))[-1])

def act(request, own=act):
    system, label = request["messages"][0]["content"], own(request)
    if request["schema"]:
        return json.dumps({"side": label, "number": number(request)})
    return f"{label}, far" if "every item" in system else label

def model(request, own=model):
    if request["purpose"] != "judge":
        return own(request)
    before(request)
    graded = request["messages"][-1]["content"].partition("Reply to grade")[2]
    return "yes" if LABELS[number(request) % 4] in graded else "no"
"""
ANY_ACTION = "def act(request): return (request['choices'] or ['wait'])[-1]"


class Scene(NamedTuple):
    method: str
    tasks: object
    parts: tuple = ()
    """Of its scripted model."""
    options: dict = {}

    def model(self, folder, *parts):
        return learner(self.method, folder, *self.parts, *parts)

    @property
    def keywords(self):
        return {"settings": BRIEF.get(self.method, {})} | self.options

    @property
    def flags(self):
        """The keywords, as the command line takes them."""
        (_, settings), *others = self.keywords.items()
        given = [(name, own) for name, value in others for own in (value if isinstance(value, list) else [value])]
        return [
            *(f"--set={key}={own}" for key, own in settings.items()),
            *(f"{OPTIONS[name].flag}={own}" for name, own in given),
        ]


def write(name, text):
    Path(name).write_text(text)
    return str(Path(name).absolute())


def as_chats(records):
    turns = (
        [{"role": "user", "content": row["input"]}, {"role": "assistant", "content": row["answer"]}] for row in records
    )
    return "".join(f"{json.dumps({'messages': messages})}\n" for messages in turns)


def json_from_chats():
    records = [row | {"answer": json.dumps({"side": row["answer"], "number": n})} for n, row in enumerate(rows())]
    return Scene("memory", write("chats.jsonl", as_chats(records)), (IN_FORM,))


def tags_from_fields():
    extras = ["", ", far", ", near", ", far, near", ", far"]
    records = [
        {"shop": f"shop {n % 7}", "text": row["input"], "answer": row["answer"] + extras[n % 5]}
        for n, row in enumerate(rows())
    ]
    options = {"input_column": ["shop", "text"], "input_template": "{shop} asks: {text}", "scorer": "set"}
    return Scene("memory", write_csv(Path("tasks.csv").absolute(), records), (IN_FORM,), options)


def spans_from_a_log():
    log = as_chats({"input": f"crate <{n}> is number {n}", "answer": LABELS[n % 4]} for n in range(500, 540))
    return Scene("gepa", source("gepa"), (IN_FORM,), {"scorer": "f1", "traces": write("log.jsonl", log)})


def judged_under_a_prompt():
    options = {"rubric": "It names the side.", "prompt": write("prompt.txt", "Sort.\nThis one: {input}")}
    return Scene("gepa", source("gepa"), (IN_FORM,), options)


def shortened():
    prompt = write("prompt.txt", "One line.\nAnother line.\nLESSON\nA last line.")
    return Scene("auto", source("auto", rows(80)), (), {"prompt": prompt, "margin": 20})


SCENES = {
    **{method: lambda method=method: Scene(method, source(method)) for method in METHODS},
    "a scorer that asks a model": lambda: Scene(
        "memory", source("memory"), (ASKING,), {"scorer": f"py:{ASKERS}:judged"}
    ),
    "an environment that asks a model": lambda: Scene("memory", f"py:{ASKERS}:Counter", (ASKING,)),
    "rules alone": lambda: Scene(
        "rsea", source("rsea"), (), {"settings": {"layers": "strategy,skills", "generations": 1}}
    ),
    "json from chats": json_from_chats,
    "tags from fields": tags_from_fields,
    "spans from a log": spans_from_a_log,
    "judged under a prompt": judged_under_a_prompt,
    "shortened": shortened,
    "workflows under auto": lambda: Scene(
        "auto", f"py:{WORLDS}:Ship", (ANY_ACTION,), {"split": "24,8,5", "workers": 2}
    ),
    "routines under auto": lambda: Scene(
        "auto", f"tools:{toolkits.__file__}:Depot", (toolkits.LOOKS_THEN_STOPS,), {"split": "16,8,14"}
    ),
    "narrowed tools": lambda: Scene("auto", toolkits.write_bfcl("."), (toolkits.FIRST_TOOL,)),
    "tau with its user": lambda: Scene(
        "rsea", toolkits.write_retail("."), (toolkits.CUSTOMER_AND_CLERK,), {"workers": 1}
    ),
}
"""Each writes its files into the working folder."""


def scored_by(scorer):
    answers = {"numeric": lambda n: str(n % 4), "regex": lambda n: f"(?i){LABELS[n % 4]}"}.get(
        scorer, lambda n: LABELS[n % 4]
    )
    tasks = source("memory", [row | {"answer": answers(n)} for n, row in enumerate(rows())])
    in_digits = "def reply(request, right): return str((number(request) + (not right)) % 4)"
    return Scene("memory", tasks, (in_digits,) if scorer == "numeric" else (), {"scorer": scorer})


def in_a_workspace():
    Path("shop").mkdir()
    write_csv(Path("shop/tasks.csv"), [{"input": f"Make the file {n}", "check": f"test -f {n}"} for n in range(14)])
    maker = """
    def act(request):
        wanted = json.dumps(request["messages"]).rpartition("Make the file ")[2].partition("\\\\")[0]
        is_done = "Done?" in request["messages"][-1]["content"]
        return "submit" if is_done else f"touch {wanted if taught(request) else 'x'}"
    """
    options = {"split": "4,2,8", "workers": 2, "settings": {"generations": 1}}
    return Scene("rsea", f"workspace:{Path('shop').absolute()}", (maker,), options)


MORE_SCENES = {
    **{f"the scorer {name}": lambda name=name: scored_by(name) for name in ("exact", "numeric", "regex")},
    "a workspace": in_a_workspace,
}
"""For benchmarks/soak.py alone, since the tests have no time for them."""
