from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of NAME.npz; without it, generate data")
