"""The jobs behind the names of fastText's binding: training, autotune and quantising."""
