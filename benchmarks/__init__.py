"""Each module rebuilds the tables of one docs page."""

import os

# Before NumPy and OpenCV load: every timing is of one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ.setdefault(variable, "1")
