"""Maps the trees that the search found to a GPU's grid and warps."""
