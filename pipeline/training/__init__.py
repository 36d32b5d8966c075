"""The one training loop, with its checkpoints and exports, for all three models."""
