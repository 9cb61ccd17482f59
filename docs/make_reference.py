"""Write reference.md from the declarations: python docs/make_reference.py"""

import json
from pathlib import Path

import dbmine
from dbmine.declare import READ, READ_OPTIONS, REQUIRED, Supervised
from dbmine.interfaces.arguments import described
from dbmine.interfaces.python import FUNCTIONS

HEAD = """# Reference

Made from the declarations by `python docs/make_reference.py`.

Each function takes the same options in all three interfaces. In the shell, `max_depth` is `--max-depth`,
a list has commas, a mapping is JSON, and a switch is `--one-se` or `--no-one-se`. In SQL a mapping is a MAP.
`None` and NULL ask for the default.

## Options that trainers share
"""
READING = """## Options for reading a file

They go in the mapping `read`, and each is also a flag in the shell. See [Files](files.md).
"""


def table(parameters):
    lines = ["| Option | Takes | Default | Meaning |", "| --- | --- | --- | --- |"]
    for p in parameters:
        default = (
            "required" if p.default is REQUIRED else "" if p.default is None else f"`{json.dumps(p.default)}`"
        )
        lines.append(f"| `{p.name}` | {described(p)} | {default} | {p.option.help} |")
    return "\n".join(lines) + "\n" if parameters else ""


def section(function, common):
    parameters = list(function.parameters.values())
    given = [p.name for p in parameters if p.positional and p.default is REQUIRED]
    more = ["..."] if len(given) < len(parameters) else []
    on_model = hasattr(dbmine.Model, function.name)
    python = f"{'model' if on_model else 'db'}.{function.name}({', '.join(given[on_model:] + more)})"
    verb = {"trainer": "CALL", "action": "CALL", "text": "SELECT"}.get(function.kind, "FROM")
    sql = f"{verb} dm_{function.name}({', '.join(given + more)})"
    shell = " ".join(["dbmine", function.name.replace("_", "-"), *map(str.upper, given), *more])
    shared = [p.name for p in parameters if common.get(p.name) == p]
    also = f"Also takes: `{'`, `'.join(shared)}`.\n" if shared else ""
    own = table([p for p in parameters if p.name not in shared])
    parts = [f"## {function.name}\n", f"{function.doc}\n", f"`{python}` · `{sql}` · `{shell}`\n", own, also]
    return "\n".join(filter(None, parts))


def reference():
    common = {
        name: p for name, p in FUNCTIONS["cart"].parameters.items() if name in Supervised.__annotations__
    }
    sections = [section(FUNCTIONS[name], common | {"read": READ}) for name in sorted(FUNCTIONS)]
    return "\n".join([HEAD, table(common.values()), READING, table(READ_OPTIONS.values()), *sections])


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
