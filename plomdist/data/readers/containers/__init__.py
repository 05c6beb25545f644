"""Files and objects that hold arrays."""
