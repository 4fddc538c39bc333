import subprocess
import sys


def test_only_the_plot_and_the_estimator_need_extras(child_environment):
    program = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("matplotlib", "sklearn"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
import numahac
numahac.cut, numahac.leaf_order, numahac.to_newick, numahac.cophenetic_correlation
for name in "plot_dendrogram", "AgglomerativeClustering":
    try:
        getattr(numahac, name)
    except ModuleNotFoundError as fault:
        print(fault)
"""
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, env=child_environment, text=True).splitlines() == [
        "matplotlib is not installed; run: pip install 'numahac[plot]'",
        "sklearn is not installed; run: pip install 'numahac[sklearn]'",
    ]
