from permem_gen.cli.main import run

run()
