"""From stored rows to statistics and tables."""
