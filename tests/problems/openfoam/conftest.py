from openfoam_support import channel, openfoam

__all__ = ["channel", "openfoam"]
