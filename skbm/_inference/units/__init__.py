"""Kinds of visible unit, and the layer that mixes them."""
