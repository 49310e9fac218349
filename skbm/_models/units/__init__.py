"""A file for each kind of unit. ``units.py`` mixes them."""
