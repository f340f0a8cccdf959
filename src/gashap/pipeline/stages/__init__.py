"""The workflow's stages: each reads a study's files, calls the library and writes the results."""
