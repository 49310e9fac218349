"""The cells of arrays and data frames as numbers, and numbers as such cells."""
