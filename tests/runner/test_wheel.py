import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, home = tmp_path / "source", tmp_path / "home"
    for name in ("pinnrun", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    shipped = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}

    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert shipped <= {name.replace("pinnrun/configs/", "configs/") for name in archive.namelist()}

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    subprocess.run([*pip, "--python", home / "bin/python", "install", "--no-deps", "--no-compile", wheel], check=True)
    # This lends the dependencies but not the editable install, whose own .pth file is not read from here.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    line = ["problem=beam", "preset=smoke", "figures=false", "out=run"]
    subprocess.run([home / "bin/pinnrun", *line], cwd=tmp_path, check=True)
    assert (tmp_path / "run/report.html").exists()
