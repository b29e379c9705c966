"""The statistics of a fit, on small matrices: the noise of the readings, and what they leave open of the unknowns."""
