"""The one training loop, with its checkpoints and exports, for every model."""
