"""The one solver: Newton's method on a tilt of the germ."""
