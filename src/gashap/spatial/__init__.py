"""The MNI grid, its template, and the regions on it."""
