"""Each equation of the course as a few lines of plain NumPy: slow, dense, and independent of the engine."""
