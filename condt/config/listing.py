"""The text of `condt list`."""

from collections.abc import Iterator
from itertools import chain
from textwrap import fill

from condt.config.catalogue import Catalogue
from condt.config.tasks import Task
from condt.envs.environment import environment
from condt.errors import InputError


def listing(catalogue: Catalogue, word: str | None) -> Iterator[str]:
    """An overview, or a line for each entry that `word` selects. "" selects all."""
    suites, methods, tasks = catalogue.suites, catalogue.methods, catalogue.tasks
    checks = catalogue.checks & suites.keys()
    sections = {
        "Suites": {name: suites[name].description for name in sorted(suites.keys() - checks)},
        "One-off checks": {name: suites[name].description for name in sorted(checks)},
        "Methods": {name: methods[name].label for name in sorted(methods)},
        "Tasks": {name: task.source.describe()[1] for name, task in tasks.items()},
    }
    if word is None:
        del sections["One-off checks"], sections["Tasks"]
    else:
        scoped = {name for name, task in tasks.items() if word in task.scopes(name)}
        sections = {
            title: {name: text for name, text in entries.items() if word in name or name in scoped}
            for title, entries in sections.items()
        }
    faults = dict.fromkeys(chain(*(one.faults.values() for one in (suites, methods, tasks))))
    if not (faults or any(sections.values())):
        raise InputError(f"No suite, method or task has '{word}' in its name.")
    for title, entries in sections.items():
        if entries:
            yield title
        width = max(map(len, entries), default=0)
        yield from (f"  {name:<{width}}  {text}".rstrip() for name, text in entries.items())
    if word is None:
        yield "Tasks, where {a, b}-c stands for a-c and b-c"
        yield from _patterns(tasks)
        yield (
            "\n`condt list WORD` describes the entries with WORD in their names, such as hopper.\n"
            f"`condt list --all` describes all {len(tasks)} tasks, and {len(checks)} more suites "
            "that are one-off checks."
        )
    yield from (f"Left out: {fault}" for fault in faults)


def _patterns(tasks: dict[str, Task]) -> Iterator[str]:
    """Every name, with a row for the endings that the same environments have."""
    stems: dict[tuple[str, str], list[str]] = {}
    for name, task in tasks.items():
        stem = str(task.env) if name.startswith(f"{task.env}-") else name
        stems.setdefault((environment(task.env).domain, name[len(stem) + 1 :]), []).append(stem)
    rows: dict[str, dict[tuple[str, bool], list[str]]] = {}
    for (domain, ending), found in stems.items():
        start = _braced(sorted(found)) if ending else ", ".join(found)
        rows.setdefault(domain, {}).setdefault((start, bool(ending)), []).append(ending)
    for domain, patterns in rows.items():
        yield f"  {domain}"
        for (start, ends), endings in patterns.items():
            text = f"{start}-{_braced(endings)}" if ends else start
            yield fill(f"    {text}", 100, subsequent_indent=" " * 6, break_on_hyphens=False)


def _braced(words: list[str]) -> str:
    return f"{{{', '.join(words)}}}" if words[1:] else words[0]
