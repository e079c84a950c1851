"""The process around the command."""

import gc
import os
import sys


def main() -> None:
    # Documents hold no cycles, and looking for some in them would take a third of a large plan's time.
    gc.set_threshold(1_000_000)
    # A thread that talks to a server waits this long after each read while another computes. The default is 5 ms.
    sys.setswitchinterval(0.001)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # else it searches every installed package for some
    try:
        from kubeplan.commands.cli import run
    except KeyboardInterrupt:
        sys.exit("Error: interrupted")

    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    main()
