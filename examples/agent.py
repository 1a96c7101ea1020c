"""Your own agent, here one that asks an OpenAI-compatible server at AGENT_URL. It serves both ways in:

--agent py:examples/agent.py:agent
--agent 'cmd:python examples/agent.py'
"""

import json
import os
import sys
from typing import Any

import httpx


def agent(task: dict[str, Any]) -> dict[str, str]:
    labels = task["choices"] or []
    form = f"Reply with one of: {', '.join(labels)}" if labels else "Reply with the answer alone."
    system = f"{task['instruction']}\n{form}\n\n{task['context']}".strip()
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task["input"]}]
    url = os.environ.get("AGENT_URL", "http://127.0.0.1:8080")
    # A server that is down raises here. The run then pauses, and scores nothing.
    response = httpx.post(
        f"{url}/v1/chat/completions", json={"messages": messages, "max_tokens": 24, "temperature": 0}, timeout=120
    )
    said = response.raise_for_status().json()["choices"][0]["message"]["content"]
    named = [label for label in labels if label.lower() in said.lower()]
    return {"output": named[0] if named else said, "trace": f"The model said: {said}"}


if __name__ == "__main__":
    json.dump(agent(json.load(sys.stdin)), sys.stdout)
