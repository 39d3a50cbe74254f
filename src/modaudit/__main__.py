from modaudit.cli import main

main()
