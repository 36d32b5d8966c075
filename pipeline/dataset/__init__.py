"""From a user's data folder to checked labels, splits and packed features."""
