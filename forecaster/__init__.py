"""Nightly forecasts of emergency department arrivals and staff."""

__version__ = "0.1.0"
