"""What every part of lmmkit may use."""

__version__ = "0.2.0"
