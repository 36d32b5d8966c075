"""Localization from video-level labels: the class-set model, and the snippet-affinity model."""
