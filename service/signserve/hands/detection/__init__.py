"""Finds the hands in one picture: a palm network proposes places, and a landmark network reads each."""
