/* What nvcc would have made of the .cu files. The stand-in for the driver has their kernels itself. */
const unsigned long long cuda_kernels_image[] = {0};
const unsigned long long ops_kernels_image[] = {0};
