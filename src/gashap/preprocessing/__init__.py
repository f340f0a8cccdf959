"""Registration, intensity normalization, morphometry and quality control of T1 scans, in memory.

The entry point is `scan.preprocess_volume`. An array "on the grid" has the shape `GRID_SHAPE`, which
docstrings write as (x, y, z).
"""
