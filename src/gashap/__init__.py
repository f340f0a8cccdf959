"""Find the few brain regions that a 3D CNN needs to tell patients from controls."""
