"""Runs Great Expectations in a child process, so that its import overlaps with the parent's work.

The child reads pickled requirements from standard input, and writes their pickled results to standard output.
It exits when its standard input closes, which happens however its parent ends.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue

from tqdm import tqdm

from tailsmith.contracts.expectations import (
    Requirement,
    RequirementResults,
    evaluate_requirements,
    requirement_evaluator,
)
from tailsmith.errors import TailsmithError, format_error

# Great Expectations imports these if they are installed, which is a quarter of its import time. It needs none
# of them for a pandas frame.
_UNUSED_OPTIONAL_PACKAGES = ("sqlalchemy", "boto3", "botocore")


@contextmanager
def use_expectation_process() -> Iterator[subprocess.Popen[bytes]]:
    """Start the child process and yield it. In this context, `find_violations` runs its suites there."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P: files in the working directory must not shadow modules
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # the parent handles Ctrl-C
    )
    token = requirement_evaluator.set(partial(_evaluate_in_child, process))
    try:
        yield process
    finally:
        requirement_evaluator.reset(token)
        process.kill()
        with suppress(BrokenPipeError):  # a failed request is still in the buffer
            process.communicate()


def _evaluate_in_child(
    process: subprocess.Popen[bytes], requirements: list[Requirement]
) -> RequirementResults:
    """Return the results of `requirements` from the child `process`, or raise its error."""
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        # Pickled twice, so that the child's reader thread imports nothing while its main thread does.
        pickle.dump(pickle.dumps(requirements), process.stdin)
        process.stdin.flush()
        response: RequirementResults | str = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        raise TailsmithError(f"the process of Great Expectations exited with code {process.wait()}") from None
    if isinstance(response, str):
        raise TailsmithError(response)
    return response


def _read_requests(requests: SimpleQueue[bytes]) -> None:
    """Put each request from standard input into `requests`, and end the process when there are no more."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    """Import Great Expectations, and answer each request with its results or an error message."""
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    responses = sys.stdout.buffer
    sys.stdout = sys.stderr  # so that a library's output cannot corrupt a response
    vars(sys)["modules"].update(dict.fromkeys(_UNUSED_OPTIONAL_PACKAGES))  # None raises ImportError
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed process leaks
    gc.disable()
    evaluate_requirements([])  # imports the library
    gc.freeze()
    gc.enable()
    while True:
        request = requests.get()
        response: RequirementResults | str
        try:
            response = evaluate_requirements(pickle.loads(request))
        except Exception as error:
            response = format_error(error)
        pickle.dump(response, responses)
        responses.flush()


if __name__ == "__main__":
    main()
