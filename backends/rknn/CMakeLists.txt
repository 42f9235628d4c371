# It declares the interfaces of the runtime and of librga itself, so it builds everywhere.
inferry_add_backend(rknn api.cpp backend.cpp board.cpp context.cpp custom_ops.cpp network.cpp rga_input.cpp)
