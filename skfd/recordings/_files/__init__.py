"""Reading recordings from the files that loggers and MATLAB write."""
