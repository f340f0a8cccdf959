"""XAI-ASD (Hilal et al. 2022): explainable classification of two-class tables. See docs/tables.md."""
