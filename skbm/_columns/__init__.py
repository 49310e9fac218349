"""The user's arrays and frames, to coded units and back."""
