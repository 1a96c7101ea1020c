"""Writes 200 generated free-text tasks, each a date to give as YYYY-MM-DD: python benchmarks/dates.py FILE."""

import csv
import datetime
import random
import sys

SENTENCES = ("The meeting is on {}.", "Born {}", "Invoice dated {}, unpaid", "We ship on {} at the latest")

if __name__ == "__main__":
    draw = random.Random(1)
    with open(sys.argv[1], "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["input", "answer"])
        for day in draw.sample(range(13_000), 200):
            date = datetime.date(1990, 1, 1) + datetime.timedelta(day)
            spelt = draw.choice(
                [f"{date:%B} {date.day}, {date:%Y}", f"{date.day} {date:%B %Y}", f"{date.day} {date:%b %Y}"]
            )
            writer.writerow([draw.choice(SENTENCES).format(spelt), date.isoformat()])
