from evogate.cli.main import main

main(prog_name="evogate")
