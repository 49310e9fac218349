"""Potts models: every two sites are coupled, and each site is in one of a few states."""
