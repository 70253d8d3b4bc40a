"""Checks of the packages that packaging/build.py makes."""
