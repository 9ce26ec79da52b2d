"""Waiting on other processes."""

import time

import psutil


def wait_until(condition):
    """Returns what the condition gave. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + 200
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return outcome


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
