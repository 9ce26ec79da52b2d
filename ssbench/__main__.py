from ssbench.cli import app

app(prog_name="ssbench")
