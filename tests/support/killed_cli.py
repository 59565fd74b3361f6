"""Runs the command line in a process that kills itself with SIGKILL at a chosen audit event.

Usage: python killed_cli.py EVENT PATTERN ARGUMENT...

The process dies at the first Python audit event named EVENT whose arguments match PATTERN.
"""

import os
import re
import signal
import sys

from tailsmith_flows.cli.parser import main

if __name__ == "__main__":
    fatal_event, pattern, *cli_arguments = sys.argv[1:]

    def kill_on_match(event, event_arguments):
        if event == fatal_event and re.search(pattern, str(event_arguments)):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill_on_match)
    sys.exit(main(cli_arguments))
