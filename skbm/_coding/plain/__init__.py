"""The plain features: a faithful coding of each column, for a linear model."""
