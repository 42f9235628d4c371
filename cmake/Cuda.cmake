# CUDA is optional. Its runtime is linked statically, so the result loads on a machine without it.
if(INFERRY_CUDA AND NOT INFERRY_SANITIZE)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE)  # Look again, for it may have been installed since.
  endif()
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # Turing to Ada, and Orin. For later GPUs the driver compiles the first, if it is as new as the toolkit.
    set(CMAKE_CUDA_ARCHITECTURES 75 80-real 87-real)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
endif()
