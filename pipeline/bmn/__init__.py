"""The boundary-matching network: its windows, targets, loss and decoding."""
