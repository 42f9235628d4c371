from _inferry_command import main

main()
