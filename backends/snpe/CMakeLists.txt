# It declares the runtime's interface itself, so it builds everywhere.
inferry_add_backend(snpe api.cpp backend.cpp builder.cpp context.cpp network.cpp)
