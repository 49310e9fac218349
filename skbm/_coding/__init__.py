"""Numbers as visible units and as plain features, and back."""
