.rank = 10,
.kind = Kind::accelerator,
.own_format = Format::tensorrt_plan,
