"""`python -m edge` is the lactoscreen command."""

from edge.cli.main import main

if __name__ == "__main__":
    main()
