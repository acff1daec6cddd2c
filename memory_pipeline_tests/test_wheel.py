import os
import shutil
import subprocess
import sys
import zipfile


def test_the_wheel_runs_the_demo_outside_the_checkout(request, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path / "dist"]
    subprocess.run(build, cwd=request.config.rootpath, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    shutil.rmtree(tmp_path / "dist")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "from memory_pipeline.files import bundled; print(bundled('prompts'))").startswith(str(site))
    assert "proposals:" in python("-m", "memory_pipeline", "demo")
    assert list((site / "memory_pipeline" / "bundled" / "prompts").iterdir())
