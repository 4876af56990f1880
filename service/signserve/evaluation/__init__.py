"""Turns a model's predictions on labelled files into scores, an analysis and an HTML report."""
