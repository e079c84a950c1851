"""The process around the command."""

import gc
import os
import sys


def main() -> None:
    # Documents hold no cycles, and looking for some in them would take a third of a large plan's time.
    gc.set_threshold(1_000_000)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # else it searches every installed package for some
    from kubeplan.commands.cli import run

    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


# Python 3.11 keeps frames in chunks of 16 kB, and maps and unmaps one for each call across a chunk's end. One large
# frame makes it begin with a chunk that has room for all the others.
main.__code__ = main.__code__.replace(co_stacksize=70_000)

if __name__ == "__main__":
    main()
