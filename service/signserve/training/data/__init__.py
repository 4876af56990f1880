"""Turns folders of pictures and clips into the arrays that networks are trained on."""
