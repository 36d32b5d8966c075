"""Build a virtual environment with the project and a Paddle that works on this machine.

It runs before anything is installed, so it uses the standard library alone.
"""

import sys

if sys.version_info < (3, 10):  # noqa: UP036 (the modules beside this one would fail to load)
    print("setup: this needs Python 3.10 or later; add PYTHON=python3.12", file=sys.stderr)
    sys.exit(2)
