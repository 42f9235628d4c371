.rank = 70,
.is_partial = true,
#ifdef __x86_64__  // Nobody has timed it on Arm.
.is_first_guess = true,
#endif
.when_missing = "its backend is built only for x86-64 and 64-bit Arm",
