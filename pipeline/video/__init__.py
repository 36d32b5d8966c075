"""Decoding video, and turning its frames into features."""
