"""The HTTP details that routes share: reading bodies, checking keys and reporting errors."""
