"""What plugins implement and receive, and how they are found."""
