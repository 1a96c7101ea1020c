"""Runs whose models, agent or scorer were handed over as callables, which only Python can hand over again."""

from evogate.core import callables
from evogate.core.errors import InputError
from evogate.engine.config import RunConfig


def callable_keywords(config: RunConfig, *, only_lost: bool = False) -> list[str]:
    """Return the keyword that hands each of the run's callables over, or each that this process does not have."""

    def counts(spec: str | None) -> bool:
        return callables.is_callable_spec(spec) and not (only_lost and callables.find(spec or "") is not None)

    specs = {"model": config.model, "writer": config.writer, "embedder": config.embedder}
    specs |= {"agent": config.agent.spec if config.agent else None, "scorer": config.environment.spec}
    keywords = [f"{name}=..." for name, spec in specs.items() if counts(spec)]
    if roles := [f"{role!r}: ..." for role, spec in config.roles.items() if counts(spec)]:
        keywords.append(f"roles={{{', '.join(roles)}}}")
    return keywords


def resume_call(run: str, config: RunConfig) -> str | None:
    """Return the Python call that resumes a run with callables, and None for any other run."""
    keywords = callable_keywords(config)
    return f"api.resume({run!r}, {', '.join(keywords)})" if keywords else None


def require_callables(config: RunConfig) -> None:
    """Raise `InputError` if the config names a callable that this process does not have."""
    if keywords := callable_keywords(config, only_lost=True):
        raise InputError(
            "This run was given Python callables, which a ledger cannot hold. Go on from Python, and hand each "
            f"callable over again: {', '.join(keywords)}"
        )
