from ridgepoint.cli import main

main()
