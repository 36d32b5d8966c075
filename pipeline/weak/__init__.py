"""Localization from video-level labels, by snippet affinity (Yun et al., AAAI 2024)."""
