"""Published networks, one paper to a module."""
