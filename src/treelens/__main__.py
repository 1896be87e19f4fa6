from treelens.cli import main

main()
