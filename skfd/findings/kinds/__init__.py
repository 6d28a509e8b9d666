"""The kinds of fault. Every module here is one, and has a function ``find(sensor)``."""
