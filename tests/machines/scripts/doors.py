"""A game whose door opens only once it is pulled."""


class Doors:
    max_steps, replayable, workers = 4, True, 2

    def tasks(self):
        return [{"input": f"Leave by door {n}.", "type": ("oak", "iron")[n % 2]} for n in range(40)]

    def reset(self, task, seed):
        self.pulled = False
        return self.see("The door is stuck.")

    def step(self, action):
        if action == "open door" and self.pulled:
            return {"text": "You are out.", "score": 1, "done": True}
        self.pulled |= action == "pull door"
        return self.see("It gives a little." if action == "pull door" else "Nothing happens.")

    def see(self, text):
        return {"text": text, "choices": ["open door", "pull door", "wait here"]}
