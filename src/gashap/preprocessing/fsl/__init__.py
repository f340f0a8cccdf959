"""Registration and segmentation by FSL. Only `installation` can be imported without loading nipype."""
