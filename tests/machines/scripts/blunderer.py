"""An agent that sometimes stumbles through a door, and always does once taught."""
# ruff: noqa: F821 (`support.scripted` puts its prelude first)


def act(request):
    made = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    if taught(request):
        wanted = "open door" if made[-1:] == ["pull door"] else "pull door"
    elif int(request["messages"][1]["content"].split("door ")[1].partition(".")[0]) % 5 < 2:
        wanted = ["open door", "pull door", "open door"][len(made) % 3]
    else:
        wanted = "wait here"
    return wanted
