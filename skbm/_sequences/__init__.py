"""Alignments and tables of symbols, as the sites of a Potts model."""
