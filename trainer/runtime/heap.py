"""Giving freed memory back to the operating system."""

import ctypes
import sys


def release_free_pages() -> None:
    """glibc keeps every freed page that lies below a block in use, until it is asked for them."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
