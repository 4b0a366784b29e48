from edgegram.cli import main

main()
