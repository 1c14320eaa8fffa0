from condt.cli import main

main()
