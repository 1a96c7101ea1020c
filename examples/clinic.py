"""A clinic's front desk with four tools. Its patients and their requests are model-written.

evogate evolve --tasks tools:examples/clinic.py:Desk --model hf:HuggingFaceTB/SmolLM2-360M-Instruct
"""

import random
from typing import Any

NAMES = ("ada", "bo", "cyrus", "dana", "eli", "fay", "gus", "hana", "ivo", "june")
SERVICES = ("eye test", "blood test", "vaccination", "check-up", "hearing test", "x-ray")
REQUESTS = {
    "cancel": (
        "Please cancel my {service}. My email is {email}.",
        "This is {email}. I no longer need the {service}, so drop it.",
        "Cancel the {service} that is booked for {email}.",
    ),
    "move": (
        "Can you move my {service} to {day}? I am {email}.",
        "My email is {email}. I would like the {service} on {day} instead.",
        "Reschedule the {service} of {email} for {day}.",
    ),
    "ask": ("When is my {service}? My email is {email}.", "This is {email}. On which day do I have the {service}?"),
}


def make_task(number: int) -> dict[str, Any]:
    """Return a patient's bookings, a request, and the bookings that should be left."""
    draw = random.Random(number)
    days = [f"2027-03-{day}" for day in draw.sample(range(10, 29), 4)]
    email, kind = f"{draw.choice(NAMES)}{number}@example.com", draw.choice(list(REQUESTS))
    ids, services = [f"B{id}" for id in draw.sample(range(1000, 9999), 3)], draw.sample(SERVICES, 3)
    before = {id: {"service": service, "day": day} for id, service, day in zip(ids, services, days, strict=False)}
    after = {id: dict(booking) for id, booking in before.items()}
    meant = before[id := draw.choice(ids)]
    if kind == "cancel":
        del after[id]
    elif kind == "move":
        after[id]["day"] = days[3]
    text = draw.choice(REQUESTS[kind]).format(service=meant["service"], email=email, day=days[3])
    facts = {"email": email, "patient": f"P{draw.randrange(100, 999)}", "before": before, "after": after}
    return {"input": text, "answer": meant["day"] if kind == "ask" else "", **facts}


class Desk:
    replayable = True  # the tools change nothing outside this object
    max_steps, reply_tokens = 5, 64

    def tasks(self) -> list[dict[str, Any]]:
        """Few are held out, since the starting agent takes all its steps on each."""
        splits = ["evolve"] * 60 + ["validate"] * 6 + ["test"] * 14
        return [make_task(number) | {"split": split} for number, split in enumerate(splits)]

    def reset(self, task: dict[str, Any]) -> None:
        self.patients = {task["email"]: task["patient"]}
        self.bookings = {task["patient"]: task["before"]}
        self.all: dict[str, dict[str, str]] = task["before"]

    def find_patient(self, email: str) -> dict[str, str]:
        """Return the id of the patient with that email address."""
        return {"patient_id": self.patients[email]}

    def list_bookings(self, patient_id: str) -> list[dict[str, str]]:
        """Return a patient's bookings."""
        return [{"booking_id": id, **booking} for id, booking in self.bookings[patient_id].items()]

    def cancel_booking(self, booking_id: str) -> str:
        """Cancel a booking."""
        del self.all[booking_id]
        return "Cancelled."

    def move_booking(self, booking_id: str, day: str) -> str:
        """Move a booking to another day, given as YYYY-MM-DD."""
        self.all[booking_id]["day"] = day
        return "Moved."

    def check(self, task: dict[str, Any], reply: str) -> bool:
        """The bookings are as they should be, and the reply has the day that was asked for, and no other."""
        days = {booking["day"] for booking in self.all.values() if booking["day"] in reply}
        return self.all == task["after"] and (not task["answer"] or days == {task["answer"]})
