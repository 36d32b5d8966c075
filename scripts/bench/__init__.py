"""`make bench`: the speed of each model, and of PaddleVideo where it has a counterpart."""
