"""QC measures, their exclusion thresholds, and the QC picture.

The field names of the measure classes are keys of the stored QC record, and the exclusion reasons its values.
"""
