"""What an expansion or a sample says of the output: moments, Sobol indices, intervals, its distribution."""
