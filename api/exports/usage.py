"""An export's own instructions, for a program that does without evogate."""

from evogate.api.exports.portable import Recipe
from evogate.core.options import Style
from evogate.engine.context import Context
from evogate.envs.inputs import WHOLE


def describe_use(recipe: Recipe, context: Context, template: str) -> tuple[str, ...]:
    """Return the steps from a task's fields to the request that the test made."""
    if recipe.actor is None:
        return ("Give `context` to your agent.",)
    steps, inputs = [], recipe.inputs
    if inputs.template:
        steps.append("The input is `recipe.inputs.template`, with each {name} replaced by that field.")
    elif not inputs.is_plain:
        steps.append(
            "The input is 'name: text' for each of `recipe.inputs.columns` that has a text, joined by line breaks, or "
            "by empty lines if a text has several lines."
        )
    if template:
        steps.append("The user's message is `template`, with each {name} replaced by that field.")
    if template and (rest := inputs.following(template)):
        form = "its text" if rest == [WHOLE] else "'name: text' for each, laid out as in the input"
        steps.append(f"After an empty line, add what `template` does not name ({', '.join(rest)}): {form}.")
    steps += context.manual() or ["Send `messages`, followed by the user's message with the input."]
    if recipe.actor is not Style.NOTHINKING:
        steps.append(f"The test had the model think first ({recipe.actor}), in a call of its own. `serve` does too.")
    if context.needs_model:
        steps.append("Use `temperature` and `max_tokens`, and hold the reply to `choices` or `schema` if one is set.")
    return tuple(steps)
