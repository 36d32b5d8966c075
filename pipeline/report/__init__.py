"""One offline HTML page about a run, or about several side by side."""
