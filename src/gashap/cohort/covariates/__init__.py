"""Reading age, sex, site and further covariates from all tables of a study."""
