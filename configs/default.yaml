# The recipe to enter with. It is the defaults of pipeline/config.py, unchanged.
