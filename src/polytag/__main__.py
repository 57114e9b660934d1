from polytag.cli import main

main()
