"""Jinja2 templates, installed as forecaster.templates."""
