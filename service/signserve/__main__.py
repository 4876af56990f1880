from signserve.cli import main

main()
