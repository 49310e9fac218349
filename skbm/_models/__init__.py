"""A folder for each kind of model. ``interface.py`` states what they all offer."""
