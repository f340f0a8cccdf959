"""The MNI152NLin6Asym 2 mm grid, stored RAS. Every other module takes its dimensions from here."""

SPACE = "MNI152NLin6Asym"
GRID_SHAPE = (91, 109, 91)
GRID_ORIGIN_MM = (-90, -126, -72)  # the position of voxel (0, 0, 0)
VOXEL_MM = 2.0
VOXEL_ML = VOXEL_MM**3 / 1000
