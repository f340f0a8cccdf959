"""Reading a cohort, selecting its scans, and assigning its subjects to the test set and the folds."""
