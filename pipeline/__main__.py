"""`python -m pipeline` is `tal`."""

from pipeline.commands import main

raise SystemExit(main())
