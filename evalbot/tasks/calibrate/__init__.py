"""`evalbot calibrate`: a judge against labels."""
