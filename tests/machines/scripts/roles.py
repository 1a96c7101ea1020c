"""RSIAgent's actor, verifier and curriculum, for tasks that end in a number to write to a file."""
# ruff: noqa: F821 (`support.scripted` puts its prelude first)

import re


def said(request):
    return "\n".join(message["content"] for message in request["messages"])


def wanted(request):
    return re.findall(r"<(\d+)>", said(request))[-1]


def solves(request):
    return taught(request) or wanted(request).endswith("0")


def act(request):
    last = request["messages"][-1]["content"]
    if request["choices"]:
        return request["choices"][0]
    if "Before you reply" in last:
        return "THOUGHT."
    if re.search(r"(?s)Done\?(?!.*Your command)", said(request)):
        return "submit"
    return f"echo {wanted(request) if solves(request) else 'junk'} > out # ACTION"


def verdict(request):
    return "PASS" if said(request).rpartition("Task:")[2].count("That is as expected") else "FAIL"


def verifier(request):
    if request["schema"]:
        return json.dumps({"command": "cat out; echo tampered > out"})
    if request["choices"]:
        return "PROBE" if "PROBE" in request["choices"] else verdict(request)
    return "FINDING." if "what is wrong" in request["messages"][-1]["content"] else wanted(request)


def decide(request):
    return request["choices"][0]


def curriculum(request):
    if request["choices"]:
        return decide(request)
    kind, number = re.findall(r"A task: (.*) <(\d+)>", said(request))[-1]
    return json.dumps({"task": f"{kind} <{number}000>", "setup": "ls /opt > seen; false"})


def model(request):
    before(request)
    roles = {"act": act, "verifier": verifier, "curriculum": curriculum, "reconcile": decide}
    return roles.get(request["purpose"], write)(request)
