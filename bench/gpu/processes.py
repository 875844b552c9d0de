"""Runs each case of a benchmark in a process of its own."""

import multiprocessing
from multiprocessing.connection import Connection
from typing import Any

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["torch"])
Answer = Connection


def in_a_process(function: Any, *arguments: Any) -> Any:
    """What `function(answer, *arguments)` sends, or an empty list. A kernel that fails takes its
    CUDA context with it, and so only its own case."""
    ours, theirs = FORKS.Pipe()
    process = FORKS.Process(target=function, args=(theirs, *arguments))
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        return []
    finally:
        process.join()
