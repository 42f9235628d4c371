.runtime = "builtin:cpu",
.lacks = {shapes_from_values, wide_integers},
