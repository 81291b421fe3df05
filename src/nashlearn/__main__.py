from nashlearn.cli import main

main()
