"""Forward and reverse mode, each from a program to a program."""
