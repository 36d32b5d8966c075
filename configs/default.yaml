# The recipe to enter with. It is the defaults of pipeline/bmn/settings.py, unchanged.
