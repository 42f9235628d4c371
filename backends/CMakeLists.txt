add_subdirectory(onnxruntime)
add_subdirectory(openvino)
