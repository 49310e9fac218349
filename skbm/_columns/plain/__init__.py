"""The plain features: a faithful coding of each column, which the hidden units only add to."""
