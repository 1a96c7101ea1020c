"""The ways in which a model may spell each of a request's choices."""

from dataclasses import dataclass, field

from evogate.models.llama.chat import Chat

Paths = dict[str, tuple[int, ...]]
"""The tokens that are left of each choice."""


@dataclass
class Trie:
    """Choices by their tokens, down to where only one is left."""

    below: list[str]
    children: dict[int, "Trie"] = field(default_factory=dict)
    ends: str | None = None


def build_trie(chat: Chat, choices: tuple[str, ...]) -> Trie:
    """Return the trie of those choices. Of two with the same tokens, the later stands for both."""
    paths = {choice: path for path, choice in {tuple(chat.tokenize(choice)): choice for choice in choices}.items()}
    root = Trie(list(paths))
    growing = [(root, paths)]
    while growing:
        node, paths = growing.pop()
        node.ends = next((choice for choice, path in paths.items() if not path), None)
        for token, rests in _branch(chat, paths).items() if len(paths) > 1 else ():
            node.children[token] = Trie(list(rests))
            growing.append((node.children[token], rests))
    return root


def _branch(chat: Chat, paths: Paths) -> dict[int, Paths]:
    """A token leads to every choice that begins with its text, however the tokenizer would divide that choice.

    Otherwise a model that spells "refund" as "ref" and "und" would be held to "refuse".
    """
    branches: dict[int, Paths] = {}
    for choice, path in paths.items():
        if path:
            branches.setdefault(path[0], {})[choice] = path[1:]
    if len(branches) < 2:
        return branches
    tokens = {chat.piece(token): token for token in branches}
    lengths = sorted(set(map(len, tokens)))
    for choice, path in paths.items():
        text = b"".join(map(chat.piece, path))
        for length in lengths:
            token = tokens.get(text[:length]) if length <= len(text) else None
            if token is not None and token != path[0] and (rest := _continue(chat, text[length:])) is not None:
                branches[token][choice] = rest
    return branches


def _continue(chat: Chat, text: bytes) -> tuple[int, ...] | None:
    """Return the tokens of a text within a word. A line break takes the space that some tokenizers put first."""
    tokens = chat.tokenize("\n" + text.decode(errors="replace"))
    rests = (tuple(tokens[start:]) for start in range(1, 3))
    return next((rest for rest in rests if b"".join(map(chat.piece, rest)) == text), None)
