# Kernels index in 32 bits on purpose: 64-bit arithmetic costs a GPU twice the instructions and registers.
InheritParentConfig: true
Checks: -bugprone-implicit-widening-of-multiplication-result, -bugprone-narrowing-conversions
