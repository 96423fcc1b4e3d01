"""Many runs: their grid, their execution, their results and the report."""
