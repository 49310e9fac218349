"""Argument checks and threads, for every layer."""
