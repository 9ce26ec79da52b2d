"""Finding data files, and turning them into arrays that workers share."""
