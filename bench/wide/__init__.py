"""Times Tenon against the fastest of PyTorch, NumPy, SciPy, ONNX Runtime and JAX, on drawn cases.

The cases are drawn from a seed, a fresh one by default, so that only a general gain moves the
result. A case is named `family/index`, and the seed and that name decide it. Even indices have
round dimensions, and odd ones odd. Every call allocates its result, in whatever layout its library
likes, and takes the next of several copies of the operands.

In a row, `@` gives the strides of an operand that is not contiguous, and a speedup below 1 is a
loss. A result that disagrees with PyTorch's is WRONG, and fails the run.

ONNX Runtime and JAX are left out if they are not installed. Keep the former where PyTorch uses MKL
on an AMD processor: MKL's vector math is generic code there.
"""
