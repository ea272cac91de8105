"""The browser scripts that make 3D views work with no network."""

from pathlib import Path

from jupyter_core.paths import jupyter_path

from flexlib.io.errors import FlexlibError

GATHERED = Path(__file__).parent / "scripts"  # filled from npm when the package is built


def widget_scripts() -> dict[str, Path]:
    """The module loader, Jupyter's widget manager and nglview's own bundle."""
    folders = map(Path, jupyter_path("nbextensions", "nglview-js-widgets"))
    viewer = next((f / "index.js" for f in folders if f.exists()), GATHERED / "index.js")
    scripts = {name: GATHERED / name for name in ("require.js", "embed-amd.js")}
    scripts["nglview-js-widgets.js"] = viewer
    for name, path in scripts.items():
        if not path.exists():
            raise FlexlibError(f"{name} is missing; reinstall flexlib with the 'report' extra")
    return scripts
