"""The documented views. They use nothing but SQLite's own functions, so any program can read them."""


def body(column: str) -> str:
    """Return the SQL for the text whose hash is in that column."""
    return f"(SELECT text.body FROM text WHERE text.hash = {column})"


def _mean(path: str) -> str:
    return f"(SELECT avg(value) FROM json_each(evidence, '$.{path}'))"


def _test(*names: str) -> str:
    return ", ".join(f"json_extract(evidence, '$.comparison.{name}') AS {name}" for name in names)


def _usage(value: str) -> str:
    return (
        f"(SELECT coalesce(sum({value}), 0) FROM call WHERE call.run = run.id AND NOT reused "
        "AND key NOT GLOB 'embed/*')"
    )


_SELECTS = {
    "transitions": f"""
        SELECT run.name AS run, seq, source, "trigger", target, summary, {body("evidence")} AS evidence, hash, at
        FROM "transition" JOIN run ON run.id = "transition".run""",
    "decisions": f"""
        SELECT run, seq, "trigger",
            CASE WHEN source GLOB 'TEST*' THEN 'test' WHEN "trigger" != 'discard'
                THEN json_extract(evidence, '$.split') END AS split,
            CASE WHEN source GLOB 'TEST*' THEN {_mean("nominee")} WHEN "trigger" != 'discard'
                THEN {_mean("candidate")} END AS candidate,
            {_mean("working")} AS working, {_mean("best")} AS best, {_mean("empty")} AS empty,
            {_test("gain", "low", "high", "p", "alpha")}, summary, at
        FROM transitions
        WHERE source IN ('TEST', 'TEST_EMPTY') OR "trigger" = 'discard'
            OR ("trigger" != 'start' AND json_type(evidence, '$.best') = 'object')""",
    "runs": f"""
        SELECT run.name AS run, json_extract(config.body, '$.method') AS method,
            json_extract(config.body, '$.model') AS model, json_extract(config.body, '$.tasks') AS tasks,
            json_extract(config.body, '$.seed') AS seed, json_extract(config.body, '$.gate') AS gate,
            CASE WHEN target IN ('CONFIRMED', 'UNCONFIRMED', 'EMPTY') THEN lower(target) END AS outcome,
            {_mean("empty")} AS empty, {_mean("nominee")} AS evolved, {_test("gain", "low", "high", "p", "alpha")},
            {_usage("1")} AS calls, {_usage("prompt_tokens + reply_tokens")} AS tokens,
            coalesce((SELECT hash FROM "transition" WHERE "transition".run = run.id ORDER BY seq DESC LIMIT 1),
                genesis) AS head,
            created, config.body AS config
        FROM run JOIN text AS config ON config.hash = run.config
        LEFT JOIN (SELECT run AS id, target, {body("evidence")} AS evidence FROM "transition"
            WHERE source IN ('TEST', 'TEST_EMPTY')) USING (id)""",
    "episodes": """
        SELECT run.name AS run, episode.seq, key, episode.task, task.split,
            json_extract(own.body, '$.type') AS type, episode.context,
            (SELECT substr(body, 10, instr(substr(body, 10, 64), '"') - 1) FROM text WHERE hash = episode.context)
                AS kind, score,
            json_array_length(own.body, '$.steps') AS steps,
            json_extract(own.body, '$.steps[0].observation') AS observation,
            json_extract(own.body, '$.steps[#-1].action') AS action,
            json_extract(own.body, '$.expected') AS expected, own.body AS episode
        FROM episode JOIN run ON run.id = episode.run JOIN text AS own ON own.hash = episode.body
        LEFT JOIN task ON task.run = episode.run AND task.id = episode.task""",
    "calls": f"""
        SELECT run.name AS run, seq, key, json_extract({body("parameters")}, '$.purpose') AS purpose,
            {body("message.content")} AS asked, {body("reply")} AS reply, cut_off, prompt_tokens, reply_tokens,
            reused, seconds
        FROM call JOIN run ON run.id = call.run JOIN message ON message.hash = call.prompt
        WHERE key NOT GLOB 'embed/*'""",
}
VIEWS = {name: f"CREATE VIEW {name} AS{select}" for name, select in _SELECTS.items()}
