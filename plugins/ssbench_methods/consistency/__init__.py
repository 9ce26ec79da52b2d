"""What `supervised` and the methods that it is the control of have in common."""
