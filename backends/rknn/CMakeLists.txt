# It declares the runtime's interface itself, so it builds everywhere.
inferry_add_backend(rknn api.cpp backend.cpp board.cpp context.cpp custom_ops.cpp network.cpp)
