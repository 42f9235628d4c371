# CUDA is optional. Its runtime is linked statically, so the result loads on a machine without it.
if(INFERRY_CUDA AND NOT INFERRY_SANITIZE)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual)  # Drivers compile it for Turing, Orin and all that came later.
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
endif()
