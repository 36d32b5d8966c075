"""What every localizer shares: candidates, decoding, ensembles, prediction and evaluation."""
