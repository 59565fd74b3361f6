"""Reading the examples in the README and the manual."""

import re
import shlex
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]


def read_code_blocks(page):
    """Return the language and the code of each fenced block in the file `page`."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (REPOSITORY_ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def parse_command_lines(code):
    """Return the arguments of each `tailsmith` command in `code`."""
    return [shlex.split(line, comments=True)[1:] for line in re.findall(r"^tailsmith .*", code, re.MULTILINE)]


def run_tutorial(run_command):
    """Follow the tutorial in the working directory, and return the variables that its Python blocks define.

    `run_command(*arguments)` must run a `tailsmith` command, and raise if it fails.
    """
    namespace = {}
    for language, code in read_code_blocks("docs/tutorial.md"):
        if language == "python":
            exec(code, namespace)
        for arguments in parse_command_lines(code):
            run_command(*arguments)
    return namespace
