# Kernels index in 32 bits on purpose: 64-bit arithmetic costs a GPU twice the instructions and registers.
# The check on bool is meant for C++, but takes OpenCL C for it.
InheritParentConfig: true
Checks: >
  -bugprone-implicit-widening-of-multiplication-result,
  -bugprone-narrowing-conversions,
  -readability-implicit-bool-conversion
