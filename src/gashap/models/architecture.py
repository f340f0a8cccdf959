"""The architecture of the 3D CNN."""

# Table 1 of the paper: the kernel size and filter count of each convolution block.
BLOCKS = ((5, 8), (3, 16), (3, 32))
