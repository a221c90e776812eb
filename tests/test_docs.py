"""The manual names all that the code has, its examples name nothing else, and its links lead somewhere."""

import dataclasses
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import typer.main
from pydantic import BaseModel

from loregate import hooks
from loregate.access.settings import MemorySettings
from loregate.cli import app
from loregate.config import Config
from loregate.gateway.call import Purpose
from loregate.protocols import PROTOCOLS
from tests.support.caller import ok

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(*names):
    return "\n".join((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in names)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def examples(page, language):
    return [code for found, code in FENCE.findall(page.read_text("utf-8")) if found == language]


def section(name, heading):
    """Up to the next heading of the second level."""
    [text] = re.findall(rf"(?ms)^## {re.escape(heading)}\n(.*?)(?=^## |\Z)", read(name))
    return text


def spans(text):
    return re.findall(r"`([^`]+)`", FENCE.sub("", text))


def names_in(text):
    return {name for span in spans(text) for name in re.findall(r"\w+", span)}


def rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def first_column(text):
    return {span for row in rows(text) for span in spans(row[0])}


# Settings


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def settings_in(model, table=""):
    """Each setting however deep, by its top-level table and its name. A table of settings is not one itself."""
    for name, field in model.model_fields.items():
        inner = models_in(field.annotation)
        yield from settings_in(inner[0], table or name) if inner else [((table, name), field)]


def documented_settings():
    """The text of each setting's default, keyed as in `settings_in`."""
    for heading, text in re.findall(r"(?ms)^## (General|`\[\w+)(.*?)(?=^## |\Z)", read("configuration")):
        table = heading.removeprefix("General").removeprefix("`[")
        for row in rows(text.partition("\n### ")[0]):
            *_, names, default, _ = row
            defaults = default.split(", ") if ", " in names and default else [default] * len(spans(names))
            yield from (((table, name), shown) for name, shown in zip(spans(names), defaults, strict=True))


def test_the_settings_listed_are_those_that_exist():
    assert dict(documented_settings()).keys() == dict(settings_in(Config)).keys()


def test_each_default_is_the_real_one():
    documented = dict(documented_settings())

    for setting, field in settings_in(Config):
        if field.is_required() or field.default in (None, [], {}) or isinstance(field.default, Path):
            continue
        shown = spans(documented[setting])[0]
        assert (shown if isinstance(field.default, str) else json.loads(shown)) == field.default, setting


def test_the_administrators_settings_are_listed():
    assert first_column(section("memory", "Settings")) == MemorySettings.model_fields.keys()


@every_page
def test_a_setting_that_a_page_names_exists(page):
    real = {".".join(setting) for setting, _ in settings_in(Config)}
    named = re.findall(r"`((?:memory|responses|short_term_memory|tools)\.\w+)`", prose(page))

    assert set(named) - real == set()


@every_page
def test_examples_of_configuration_are_valid(page):
    for example in examples(page, "toml"):
        given = tomllib.loads(example)
        if page.name != "clients.md":  # whose examples are Codex's
            Config(**given)


# Routes


def without_parameter_names(path):
    return re.sub(r"{\w+}", "{}", path)


def documented_routes():
    """In "`GET, PUT /a`, `/b`", the methods hold for both paths."""
    for row in rows(read("api", "conversations", "hub")):
        methods = []
        for span in spans(row[0]):
            if found := re.fullmatch(r"(?:([A-Z, ]+) )?(/\S+)", span):
                methods = found[1].split(", ") if found[1] else methods
                yield from ((method, without_parameter_names(found[2])) for method in methods)


def test_the_routes_listed_are_those_that_exist(gateway):
    paths = ok(gateway.http.get("/openapi.json"))["paths"]
    described = {(method.upper(), without_parameter_names(path)) for path in paths for method in paths[path]}
    others = [f"/v1{protocol.path}" for protocol in PROTOCOLS.values()]
    others += ["/v1/messages/count_tokens", "/v1/embeddings", "/mcp"]

    assert set(documented_routes()) == described | {("POST", path) for path in others}
    assert {gateway.http.post(path, json={}).status_code for path in others} == {401}


def test_the_fields_of_records_are_listed(gateway, user):
    schemas = ok(gateway.http.get("/openapi.json"))["components"]["schemas"]
    records = ("EntryOut", "EntryEdit", "NewKey", "NewAccount", "MemberChange", "Report", "StatusOut", "Whom")
    user.ask("Hello")
    fields = {field for record in records for field in schemas[record]["properties"]}
    fields |= gateway.rounds(1, user_id=user.id)[0].keys()

    assert (fields | set(Purpose)) - names_in(read("api") + section("limits", "Limits")) == set()


def test_the_dashboards_pages_exist(gateway):
    paths = first_column(section("dashboard", "Pages"))

    assert len(paths) > 5
    for path in paths:
        assert gateway.http.get(path).headers.get("location", "").startswith("/ui/sign-in"), path


# Commands


def commands(command=None, words=()):
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {
        name: found
        for word, inner in command.commands.items()
        for name, found in commands(inner, (*words, word)).items()
    }


def options_of(command):
    names = (name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts))
    return {name for name in names if name.startswith("--")}


def test_every_command_and_option_is_documented():
    for name, command in commands().items():
        pages = {"serve": ["configuration"], "memory import": ["cli", "importing"], "settings set": ["cli", "memory"]}
        text = read(*pages.get(name, ["cli"]))

        assert re.search(rf"(`|loregate ){name}\b", text), name
        assert options_of(command) - set(re.findall(r"--[\w-]+", text)) == set(), name


@every_page
def test_a_command_that_a_page_shows_exists(page):
    lines = [*"\n".join(examples(page, "sh")).splitlines(), *spans(prose(page))]
    shown = re.findall(r"(?m)(?:^|[ (])(?:loregate|python3 run\.py) (?!test\b|http)([a-z][^#)\n]*)", "\n".join(lines))
    real = commands()

    for line in shown:
        names = [name for name in real if re.match(rf"{name}\b", line)]
        assert names, line
        assert set(re.findall(r"--[\w-]+", line)) <= options_of(real[names[0]]), line


def test_the_command_lines_examples_run(own_gateway):
    gateway = own_gateway().start()
    script = f'loregate() {{ {shlex.quote(sys.executable)} -m loregate "$@"; }}\n'
    script += "".join(examples(ROOT / "docs/cli.md", "sh"))
    environment = gateway.environment | {"LOREGATE_DATA_DIR": str(gateway.data_dir)}

    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert ok(gateway.admin.http.get("/admin/users/ops"))["rpm"] == 60


def test_the_readmes_example_remembers(own_gateway, provider):
    [serve] = re.findall(r"(?m)^python3 run\.py serve ([^#]*)", examples(README, "sh")[0])
    arguments = [*serve.split(), "--upstream", f"{provider.url}/v1"]
    patient = {"memory": {"recall_timeout_ms": 10_000}}
    gateway = own_gateway(patient, memory=False, arguments=arguments).start()
    [key] = re.findall(r"Personal key: (\S+)", gateway.output)
    [code] = examples(README, "python")
    code = code.replace("http://127.0.0.1:4000", gateway.url).replace("lg-...", key)

    done = subprocess.run([sys.executable, "-c", code], env={"PATH": os.defpath}, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "8764" in provider.chat.last.raw.decode()
    assert len(provider.chat.last.items) == 1


# Metrics and hooks


def test_the_metrics_listed_are_those_that_exist(gateway):
    served = re.findall(r"(?m)^# TYPE loregate_(\w+) ", gateway.admin.http.get("/metrics").text)
    real = {name for name in served if not name.endswith("_created")}

    assert first_column(section("deployment", "Metrics")) - {"loregate_…"} == real


def test_each_hook_is_listed_with_its_arguments_fields():
    listed = {row[0]: row[2] for row in rows(section("limits", "Hooks"))[2:]}
    methods = {name: method for name, method in vars(hooks.Hook).items() if not name.startswith("_")}

    assert len(listed) == len(methods)
    for name, method in methods.items():
        _, argument = inspect.signature(method).parameters.values()
        fields = {field.name for field in dataclasses.fields(argument.annotation)}
        assert fields <= names_in(listed[f"`async {name}({argument.name})`"])


# Links


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


@every_page
def test_links_lead_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page

        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readmes_table_has_every_page():
    listed = re.findall(r"(?m)^\| \[[^]]+\]\(docs/(\w+\.md)\)", prose(README))

    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_every_package_is_in_the_architecture():
    modules = {path.stem for path in (ROOT / "src/loregate").glob("[a-z]*") if path.suffix in ("", ".py")}

    assert first_column(section("architecture", "Packages")) == modules
