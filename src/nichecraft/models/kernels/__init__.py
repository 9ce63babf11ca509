"""Models built on a Gaussian kernel. Both score as `Radial`."""
