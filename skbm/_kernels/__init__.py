"""Compiled loops. They trust their arguments: the layers above check shapes and indices."""
