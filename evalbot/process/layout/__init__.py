"""Lays the base's files in a folder, as the head's checkout has its own: as sparse, and with the same content."""
