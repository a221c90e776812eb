"""The built wheel holds all that the main job needs."""

import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

from tests.support.replies import Fact

CHECKOUT = Path(__file__).parent.parent
# An editable install of the checkout is on the path too, so the server says which copy it runs.
SERVE = "import loregate.cli as cli; print('running', cli.__file__, flush=True); cli.main()"


def pip(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "pip", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_wheel_installed_outside_the_checkout_runs_the_main_job(own_gateway, provider, tmp_path):
    without_download = ["--no-build-isolation"] if find_spec("hatchling") else []
    pip("wheel", "--no-deps", *without_download, "--wheel-dir", tmp_path, CHECKOUT)
    [wheel] = tmp_path.glob("loregate-*.whl")
    site = tmp_path / "site"
    pip("install", "--no-deps", "--no-index", "--target", site, wheel)
    provider.extracts(Fact("Project Lark uses staging port 8764", quote="Lark uses staging port 8764"))

    gateway = own_gateway(env={"PYTHONPATH": str(site)}, python_arguments=["-c", SERVE]).start()
    user = gateway.new_user()
    user.ask("Remember that project Lark uses staging port 8764")
    user.drain()

    assert f"running {site}" in gateway.output
    assert "8764" in user.ask("Which staging port does project Lark use?", "messages").text
    assert (site / "bin" / "loregate").exists()
    with zipfile.ZipFile(wheel) as archive:
        assert any(name.endswith("LICENSE") for name in archive.namelist())
