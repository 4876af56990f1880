import subprocess
import sys

FLOOD = """
import logging
from signserve.api.observability.logs import log_as_json
log_as_json("info")
for number in range(30_000):
    logging.getLogger("signserve").info("line %d", number)
print("done")
"""


def test_a_log_that_nothing_reads_stops_neither_the_work_nor_the_exit():
    with subprocess.Popen([sys.executable, "-c", FLOOD], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert (process.stdout.read(), process.wait()) == (b"done\n", 0)
        assert b'"message": "line 0"' in process.stderr.readline()
