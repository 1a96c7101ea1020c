"""The demo's tasks. The messages and their labels are model-written, for an invented bicycle shop."""

from pathlib import Path

SUPPORT = Path(__file__).with_name("support.csv")
SUPPORT_INSTRUCTION = "Route each customer message to the right queue of our online bicycle shop."
