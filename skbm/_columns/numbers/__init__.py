"""Numbers to visible units, and back."""
