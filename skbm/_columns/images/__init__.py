"""Rows as images or signals."""
