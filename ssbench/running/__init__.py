"""What runs where: devices, worker processes and progress."""
