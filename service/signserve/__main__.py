"""Runs the command line, as `python -m signserve`."""

from signserve.cli import main

main()
