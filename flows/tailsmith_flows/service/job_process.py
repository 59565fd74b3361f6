"""The process of one flow run: Prefect's engine, started as a command or forked by `fork_server`."""

import gc
import os
import runpy
import sys
from pathlib import Path

from tailsmith_flows.garbage_collection import reduce_garbage_collection

reduce_garbage_collection()  # on import, so that it also applies while the fork server preloads


def run_engine() -> None:
    """Execute the flow run that `$PREFECT__FLOW_RUN_ID` names."""
    del sys.argv[1:]  # the engine would read the run's id from them
    runpy.run_module("prefect.engine", run_name="__main__", alter_sys=True)


def run_forked_engine(environment: dict[str, str], working_directory: Path) -> None:
    """Call `run_engine` as a new process would: with `environment`, in `working_directory`, and silently."""
    gc.freeze()  # a collection would copy the memory pages that it shares with the fork server
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(working_directory)
    null_descriptor = os.open(os.devnull, os.O_WRONLY)  # the run's log goes to Prefect's server
    for stream in (sys.stdout, sys.stderr):
        os.dup2(null_descriptor, stream.fileno())
    run_engine()


if __name__ == "__main__":
    run_engine()
