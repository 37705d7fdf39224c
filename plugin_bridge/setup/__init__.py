"""`memdock setup`: connecting other programs. Add a program with `@setup.command()`."""

import typer

setup = typer.Typer(help="Connect another program to Memdock.", no_args_is_help=True)
