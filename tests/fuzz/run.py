"""`make fuzz`: runs each target under atheris for some seconds. An input that fails is saved in findings/."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

FINDINGS = Path(__file__).with_name("findings")


def fuzz(seconds, name, folder):
    with atheris.instrument_imports(include=["webhook"]):
        from tests.fuzz import targets
    FINDINGS.mkdir(exist_ok=True)
    corpus = Path(folder)
    for number, seed in enumerate(targets.SEEDS[name]):
        (corpus / str(number)).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=10", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={FINDINGS}/{name}-", *flags], getattr(targets, name))
    atheris.Fuzz()


def fuzz_all(seconds):
    """libFuzzer ends its process, so each target gets one."""
    # A process that fuzzes must first import the product under atheris, so this cannot be at the top.
    from tests.fuzz.targets import SEEDS

    failed = []
    for name in SEEDS:
        with TemporaryDirectory() as corpus:
            if subprocess.run([sys.executable, "-m", "tests.fuzz.run", seconds, name, corpus]).returncode:
                failed.append(name)
    sys.exit(f"Faults in {', '.join(failed)}: the inputs are in {FINDINGS}" if failed else 0)


if __name__ == "__main__":
    fuzz(*sys.argv[1:]) if len(sys.argv) > 2 else fuzz_all(sys.argv[1])
