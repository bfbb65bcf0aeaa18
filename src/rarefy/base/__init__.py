"""What every layer needs, such as the errors, the limits on input and the element types."""
