"""The `kinscan` command, which runs the same Rust code as the binary."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Starts the command as a Rust program would start it, and returns its exit status."""
    # The command removes its unfinished files on Ctrl-C, and then dies of the signal.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # If a standard stream is closed, an output file could take its number and receive messages.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    return _native.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
