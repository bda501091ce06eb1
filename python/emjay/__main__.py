"""The `emjay` program."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the program on the process's arguments, and return its exit status."""
    # Python's own handler would hold Ctrl-C back until the program has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
