"""A game that lists no actions."""


class Riddle:
    "It lists no actions, and each place has a word of its own."

    max_steps, replayable, workers = 2, True, 1

    def tasks(self):
        return [{"input": f"Open {place} {n}.", "word": place} for n in range(20) for place in ("cellar", "tower")]

    def reset(self, task, seed):
        self.word = task["word"]
        return f"A door waits for the word {self.word}"

    def step(self, action):
        return {"text": "It opens.", "score": 1, "done": True} if action == f"say {self.word}" else "Silence."
