# Sized to your data. It is the defaults of pipeline/weak/settings.py, unchanged.
