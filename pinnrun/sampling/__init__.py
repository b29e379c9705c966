"""Where the residual is looked at."""
