"""What a notebook shows of a result."""

from pathlib import Path

import jinja2


def render_html(template: str, **values: object) -> str:
    """Return a fragment of HTML, in which every value is text."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["percent"] = lambda score: "" if score is None else f"{score:.1%}"
    templates.filters["points"] = lambda gain: "" if gain is None else f"{gain * 100:+.1f}"
    return templates.get_template(f"{template}.html").render(values)
