"""The run folder: every path in it, its lock, its stamps and its shelved models."""
