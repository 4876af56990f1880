"""The bounds on queued work and on memory, which turn an overload into quick refusals."""
