"""`python -m berrysight`, which is also how torchrun and Accelerate start it."""

from berrysight.cli.main import main

if __name__ == "__main__":
    main()
