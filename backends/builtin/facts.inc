.rank = 45,
.kind = RuntimeFacts::Kind::only_when_named,
.when_missing = "its backend is built only for x86-64 and 64-bit Arm",
