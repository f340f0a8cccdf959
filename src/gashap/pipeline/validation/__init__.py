"""The method on known truth: changes planted in real scans, and how well each way of choosing finds them."""
