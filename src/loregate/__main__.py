from loregate.cli import main

main()
