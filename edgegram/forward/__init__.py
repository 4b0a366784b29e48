"""The model's pass in our own kernels, for the models and CPUs on which they beat llama.cpp's."""
