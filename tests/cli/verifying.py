import json

from helpers import inferry


def verify(model, *arguments, agrees):
    done = inferry("verify", "-m", model, *arguments, "--json", "--threads", 1, status=0 if agrees else 1)
    assert done.stdout, done.stderr
    report = json.loads(
        done.stdout[done.stdout.index("{\n") : done.stdout.rindex("}") + 1]
    )  # QNN's simulator prints.
    assert report["agrees"] is agrees
    assert (report["cause"] is None) is agrees
    return report
