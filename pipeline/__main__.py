"""`python -m pipeline` is `tal`."""

from pipeline.cli import main

raise SystemExit(main())
