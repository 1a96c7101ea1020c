"""An agent that takes the advised action, and else a random one."""
# ruff: noqa: F821 (`support.scripted` puts its prelude first)


def act(request):
    _, advised, action = request["messages"][-1]["content"].rpartition("Your next action: ")
    choices = request["choices"] or ["wait", "look"]
    return action if advised else choices[int(chance(request["seed"]) * len(choices))]


def embed(texts):
    return [["cellar" in text, "cellar" not in text] for text in texts]
