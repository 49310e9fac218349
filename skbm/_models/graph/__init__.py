"""Binary units of any connectivity."""
