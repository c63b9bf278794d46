"""The command's file readers and its writer. Internal: not part of the Python interface."""
