"""Alignments and their alphabets."""
