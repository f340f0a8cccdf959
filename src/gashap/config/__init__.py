"""Typed settings, from which the JSON schema and config/README.md are generated."""
