"""The code that calls each system. A worker's adapter imports it, and `targets/excerpts.py` copies it into `repro.py`.

So it is written to be read by the system's maintainers. It needs only the system, NumPy and the standard library.
Reasons go in docstrings, since a copy keeps no comment.
"""
