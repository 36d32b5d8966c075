"""The bridge to Paddle: weights as arrays, and exported programs."""
