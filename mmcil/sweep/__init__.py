"""Many runs from one command: grids, tables, shared base steps, tuning and submission."""
