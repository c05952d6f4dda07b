from holtzen.cli.main import run

run()
