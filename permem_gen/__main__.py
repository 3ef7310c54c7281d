from permem_gen.cli.main import main

main(prog_name="permem-gen")
