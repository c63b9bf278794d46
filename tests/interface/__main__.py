"""Adds what is new to the record, unless something in it is broken."""

import sys

from . import additions, breaks, complaint, describe, read, write


def main():
    recorded, present = read(), describe()
    if breaks(recorded, present):
        sys.exit(complaint(recorded, present))
    write(present)
    print("\n".join(additions(recorded, present)) or "Nothing is new.")


if __name__ == "__main__":
    main()
