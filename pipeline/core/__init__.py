"""Errors, the console, the base of all settings, and process set-up."""
