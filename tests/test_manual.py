"""The help and the manual stay true to the command."""

import re
import shlex
from pathlib import Path

import click
import pytest

from edge.cli.main import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*.md")]


def commands(command=cli, words=("lactoscreen",)):
    yield " ".join(words), command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def calls(text):
    return re.findall(r"(?m)^\s*(?:sudo (?:-u \w+ )?)?lactoscreen (.*)", text.replace("\\\n", " "))


def unknown_words(call):
    """The subcommands and options in a call that do not exist."""
    command, unknown = cli, []
    for word in shlex.split(re.split(r" [|&>] ", call)[0], comments=True):
        if word.startswith("--"):
            known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
            unknown += [word] * (word.split("=")[0] not in {*known, "--help"})
        elif isinstance(command, click.Group):
            command = command.get_command(click.Context(command), word) or command
    has_no_job = isinstance(command, click.Group) and not command.invoke_without_command
    return unknown + [call] * (has_no_job and "--help" not in call)


def test_every_subcommand_shows_an_example_that_it_would_take():
    examples = {name: calls(command.help or "") for name, command in commands()}

    assert [name for name, found in examples.items() if not found] == []
    assert [word for found in examples.values() for c in found for word in unknown_words(c)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_commands_and_files_that_exist(page):
    text = page.read_text()
    code = "\n".join(re.findall(r"(?s)```\w*\n(.*?)```", text))
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", text)
    benchmarks = re.findall(r"-m benchmarks\.(\w+)", text)

    assert [word for call in calls(code) for word in unknown_words(call)] == []
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert [name for name in benchmarks if not (ROOT / f"benchmarks/{name}.py").exists()] == []
