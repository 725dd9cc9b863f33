"""What the kernels of nodes refused or logged."""
