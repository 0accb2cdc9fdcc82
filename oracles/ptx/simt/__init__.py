"""What a machine for any GPU needs: the scheduler of threads and blocks, and memory that checks bounds and races.

The PTX machine and the AMD machine both run on it. It lies inside `ptx` because stored reproducers import that package
by its path, and nothing beside it.
"""
