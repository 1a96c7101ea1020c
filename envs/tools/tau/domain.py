"""What both domains have: a database that an episode changes on its own copy, and four tools."""

import ast
import json
import operator
from collections import ChainMap
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, ClassVar

Record = dict[str, Any]
TRANSFER = "transfer_to_human_agents"
MAX_EXPRESSION_CHARS = 1000
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def require(holds: object, fault: str) -> None:
    """Refuse a call, in words that the agent is shown."""
    if not holds:
        raise ValueError(fault)


class Domain:
    """Each public method is a tool. A record is copied when it is first changed."""

    tables: ClassVar[tuple[str, ...]]
    """The files of its database."""

    def __init__(self, stored: Mapping[str, dict[str, Record]]) -> None:
        self._tables = {name: ChainMap({}, stored[name]) for name in self.tables}

    def _get(self, table: str, id: str, noun: str = "") -> Record:
        require(id in self._tables[table], f"{noun or table.removesuffix('s')} not found")
        return self._tables[table][id]

    def _edit(self, table: str, id: str) -> Record:
        record = self._tables[table][id] = deepcopy(self._get(table, id))
        return record

    @property
    def changes(self) -> dict[tuple[str, str], str]:
        """The records that differ from the stored ones, as printed, since the benchmark tells 30 from 30.0."""
        return {
            (name, id): printed
            for name, table in self._tables.items()
            for id, record in table.maps[0].items()
            if (printed := json.dumps(record, sort_keys=True)) != json.dumps(table.parents.get(id), sort_keys=True)
        }

    def get_user_details(self, user_id: str) -> Record:
        """Return a user's profile, with their payment methods and what they have ordered or booked."""
        return self._get("users", user_id)

    def calculate(self, expression: str) -> str:
        """Work out an expression of numbers, + - * / and brackets."""
        require(set(expression) <= set("0123456789+-*/(). "), "invalid characters in expression")
        require(len(expression) <= MAX_EXPRESSION_CHARS, "the expression is too long")
        try:
            return str(round(_evaluate(ast.parse(expression.strip(), mode="eval").body), 2))
        except (SyntaxError, RecursionError, TypeError, MemoryError) as error:
            raise ValueError("invalid expression") from error

    def think(self, thought: str) -> str:
        """Note a thought. This changes nothing and finds nothing out."""
        return ""

    def transfer_to_human_agents(self, summary: str) -> str:
        """Hand the user over to a person, with a summary of the matter. Only for what the other tools cannot do."""
        return "Transfer successful"


def _evaluate(node: ast.expr) -> float:
    """In floats, whose powers overflow at once where those of integers would take all the memory."""
    if isinstance(node, ast.Constant):
        return float(node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.UnaryOp):
        return OPERATORS[type(node.op)](_evaluate(node.operand))
    if isinstance(node, ast.BinOp):
        return float(OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right)))
    raise TypeError(node)
