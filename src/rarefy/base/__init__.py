"""What every layer needs: the errors, the limits on input, and the element types."""
