"""`AutoDPC` and `DPC` on Dask collections. Importing a module of this package imports Dask.

The distinct rows are shuffled into *partitions* of nearby points, on which the ordinary kernels
run. A *ghost* is a point of another partition that a partition's own points refer to.
"""
