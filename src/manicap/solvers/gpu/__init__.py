"""The kernels' forms for torch tensors. Each has the contract of its namesake one folder up."""
