"""A model for `gate`, whose right answers the prompt spells out as JSON.

A task reads "<label> <number>". The prompt maps each label, or "*", to the remainders of 20 that are answered rightly.
"""

import json
from pathlib import Path


def model(request):
    system, asked = (message["content"] for message in request["messages"])
    right, (label, number) = json.loads(system.splitlines()[-1]), asked.split()
    limit = Path("calls-left")
    if limit.exists():
        left = int(limit.read_text())
        if left <= 0:
            raise RuntimeError("out of order")
        limit.write_text(str(left - 1))
    if int(number) % 20 in right.get(label, right["*"]):
        return label
    return next(choice for choice in request["choices"] if choice != label)
