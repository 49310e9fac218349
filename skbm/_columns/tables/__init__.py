"""The cells of a data frame to numbers, and back."""
