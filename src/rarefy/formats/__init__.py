"""What a level kind is, how levels map to dimensions, and the buffers that hold them."""
