"""`python -m rarefy` is the `rarefy` command."""

from rarefy.cli import main

if __name__ == "__main__":
    main()
