"""Keys reach no ledger, report, export or message."""

import re
from pathlib import Path

import pytest
from support import LEARNER, cli, corridor, evogate, rows, scripted, write_csv

from evogate import api
from evogate.core.errors import InputError, describe
from evogate.core.redaction import given_keys, redacted
from evogate.core.specs import conceal, reveal, reveal_url

KEY = "Zq7madeup41x"
AGENT = """echo "$2" >> keys; echo "using $2" >&2; printf '{"output": "north", "trace": "sent %s"}' "$2" """


@pytest.fixture(autouse=True)
def forgetful():
    yield
    given_keys.clear()


def leaks(*said):
    """Of the ledger with its log, of all that can be taken from it, and of what was said."""
    stored = [file.read_bytes().decode("latin-1") for file in Path().glob("evogate.db*") if file.is_file()]
    taken = [cli(*words, "r1").output for words in (["show", "--json"], ["export", "--records", "episodes"])]
    return [text for text in (*said, *stored, *taken, api.report("r1")) if KEY[:8] in text]


@pytest.mark.parametrize(
    "spec",
    [
        f"cmd:agent --api-key {KEY} --fast",
        f"cmd:agent --token={KEY}",
        f"cmd:agent --password a&b({KEY}",
        f"cmd:agent --password 'two {KEY}'",
        f"cmd:env KEY={KEY} agent",
        f"cmd:env OPENAI_API_KEY={KEY} agent --client-secret {KEY}2",
        f"cmd:curl -H 'Authorization: Bearer {KEY}' http://127.0.0.1",
        f'cmd:curl -H "X-Api-Key: {KEY}" http://127.0.0.1',
        f"cmd:curl -u me:{KEY} http://127.0.0.1",
        f"""cmd:agent --options '{{"apiKey": "{KEY}"}}'""",
        f"cmd:agent http://me:{KEY}@127.0.0.1/v1",
        f"cmd:agent http://127.0.0.1/api/run?code={KEY}",
        f"cmd:agent http://127.0.0.1/v1?key={KEY}&alt=json",
        f"cmd:agent sk-proj-{KEY}",
        f"cmd:agent hf_{KEY}abc",
        f"gym:shop:Shop-v0,api_key={KEY},size=3",
        f"http://127.0.0.1/sk-{KEY}/v1",
    ],
)
def test_a_key_is_taken_out_of_a_spec_and_put_back(spec):
    assert KEY not in redacted(spec)
    stored = conceal(spec)
    assert (KEY in stored, conceal(stored), redacted(stored), reveal(stored)) == (False, stored, stored, spec)


@pytest.mark.parametrize(
    "text",
    [
        "cmd:agent --max-tokens 100 --max-token 4096 --tokenizer gpt2 --eos-token END1",
        "cmd:agent --key-file keys.txt --api-key-env OPENAI_API_KEY --sort-key created_at",
        "cmd:agent --input-key text --monkey 1234",
        "cmd:agent --credentials ./google.json --no-auth --verbose --auth --quiet",
        "cmd:python /home/me/sk-learn-2024-experiments.py /data/task-0123456789abcdef/run",
        """cmd:sh -c 'agent --api-key "$OPENAI_API_KEY" --token ${TOKEN}'""",
        "--set takes KEY=VALUE, not 'x'.",
        "Cannot read /etc/secret: No such file. KeyError: 'choices'. Unexpected token: comma",
        "Chain head: 0123456789abcdef0123456789abcdef",
    ],
)
def test_ordinary_text_stays(text):
    assert (redacted(text), conceal(text)) == (text, text)


def test_a_key_is_hidden_before_a_message_is_cut(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    assert "Zq" not in describe(ValueError("x" * 483 + f" {KEY}"))


def test_only_a_url_among_models_takes_from_the_environment(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    assert reveal_url("hf:them/{env:SHOP_TOKEN}") == "hf:them/{env:SHOP_TOKEN}"


def test_an_agent_gets_its_key_and_nothing_else_does(tmp_path):
    Path("agent.sh").write_text(AGENT)
    tasks, agent = write_csv(tmp_path / "tasks.csv", rows(20)), f"cmd:sh agent.sh --api-key {KEY}"
    done = evogate("evolve", "static", "--tasks", tasks, "--model", scripted(tmp_path, LEARNER), "--agent", agent)
    assert (done.returncode, set(Path("keys").read_text().split())) == (0, {KEY})
    assert leaks(done.stdout, done.stderr) == []


def test_a_run_goes_on_with_a_new_key_from_a_variable_or_the_agent_named_again(tmp_path, monkeypatch):
    Path("agent.sh").write_text(AGENT)
    api.evolve("static", rows(20), scripted(tmp_path, LEARNER), agent=f"cmd:sh agent.sh --api-key {KEY}")
    given_keys.clear()
    with pytest.raises(InputError, match="environment variable") as refusal:
        api.fork("r1", 0)
    api.fork("r1", 0, agent="cmd:sh agent.sh --api-key second-42")  # which would refuse a changed agent
    api.ask("r1", "parcel 1", agent="cmd:sh agent.sh --api-key second-42")
    given_keys.clear()
    monkeypatch.setenv(re.search(r"EVOGATE_SECRET_\w+", str(refusal.value))[0], "third-42")
    api.ask("r1", "parcel 1")
    assert set(Path("keys").read_text().split()) == {KEY, "second-42", "third-42"}


def test_a_key_that_a_variable_holds_is_taken_from_it_again(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    assert conceal(f"cmd:agent {KEY}") == "cmd:agent {env:SHOP_TOKEN}"


def test_the_workers_of_a_study_get_the_key(tmp_path):
    Path("agent.sh").write_text(AGENT)
    agent = f"cmd:sh agent.sh --api-key {KEY}"
    study = api.compare(["rsea:generations=1"], rows(20), scripted(tmp_path, LEARNER), seeds=1, jobs=2, agent=agent)
    assert (study.status, set(Path("keys").read_text().split())) == ("finished", {KEY})


@pytest.mark.parametrize("part", ["model", "scorer", "agent", "embedder", "environment"])
def test_a_key_in_an_exception_is_hidden(part, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    raising = "raise OSError('refused ' + os.environ['SHOP_TOKEN'])"
    Path("own.py").write_text(f"import os\ndef fail(given): {raising}")
    options = {"tasks": write_csv(tmp_path / "tasks.csv", rows(20)), "model": scripted(tmp_path, LEARNER)}
    if part == "environment":
        options["tasks"] = corridor(tmp_path, f"def during(self, action): {raising}")
        options["model"] = scripted(tmp_path, "def act(request): return 'go'")
    else:
        options[part] = "py:own.py:fail"
    done = cli("evolve", "uce" if part == "embedder" else "static", *(f"--{k}={v}" for k, v in options.items()))
    assert (done.exit_code, "refused ***" in done.stderr) == (1, True)
    assert leaks(done.output) == []


def test_a_key_in_a_reply_or_feedback_is_hidden(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    Path("own.py").write_text("import os\ndef score(task): return 0, os.environ['SHOP_TOKEN']")
    model = scripted(tmp_path, "def act(request): return os.environ['SHOP_TOKEN']")
    api.evolve("static", rows(20), model, scorer="py:own.py:score")
    assert leaks() == []
