# For a CPU and a few hundred clips. It is the defaults of pipeline/two_stream/settings.py, unchanged.
